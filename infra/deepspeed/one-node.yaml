# deepspeed --num_gpus 8 jobs/train.py --config infra/deepspeed/one-node.yaml --data DATA --task go-cc --preset paper
machine:
  memory_gb: 16 # for each of the eight ranks
train:
  batch: 512 # over all ranks: 64 each. This is no longer the published recipe, so choose the rate on validation.
