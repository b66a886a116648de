# deepspeed jobs/train.py --config infra/deepspeed/one-v100.yaml --data DATA --task go-cc --preset paper
machine:
  precision: float16 # with loss scaling; `auto` chooses it too
  workers: 4 # enough to keep a V100 fed
  memory_gb: 8
