# Gives the machine's GPUs to the services that use them: add `-f infra/compose/gpus.yaml`.
services:
  data: { gpus: all }
  training: { gpus: all }
  prediction: { gpus: all }
