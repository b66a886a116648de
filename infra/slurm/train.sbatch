#!/usr/bin/env bash
# From the repository's root: sbatch infra/slurm/train.sbatch --data DATA --task go-cc
# Two minutes before the time limit the ranks get SIGTERM and write a checkpoint. The same line then resumes.
#SBATCH --job-name=protfad-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --time=12:00:00
#SBATCH --signal=TERM@120
#SBATCH --requeue
set -eo pipefail
. services/env.sh

first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
# shellcheck disable=SC2016 # each node expands these
exec srun --kill-on-bad-exit bash -c 'exec torchrun --node-rank="$SLURM_NODEID" "$@"' torchrun \
    --nnodes="$SLURM_JOB_NUM_NODES" --nproc-per-node="${RANKS_PER_NODE:-gpu}" \
    --master-addr="$first" --master-port=$((20000 + SLURM_JOB_ID % 10000)) jobs/train.py "$@"
