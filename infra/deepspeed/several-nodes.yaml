# deepspeed --hostfile infra/deepspeed/hostfile jobs/train.py --config infra/deepspeed/several-nodes.yaml \
#     --data s3://BUCKET/NAME --task go-cc --preset paper
# Name the variables that the other nodes need, such as AWS_ENDPOINT_URL, in .deepspeed_env.
machine:
  memory_gb: 16
  checkpoint_seconds: 300
train:
  batch: 1024 # over all ranks: 64 each. This is no longer the published recipe, so choose the rate on validation.
