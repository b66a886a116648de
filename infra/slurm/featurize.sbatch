#!/usr/bin/env bash
# From the repository's root: sbatch infra/slurm/featurize.sbatch --data DATA --proteins ...
# A Ray cluster lasts as long as the job. After a time limit, the same line keeps the finished shards.
#SBATCH --job-name=protfad-featurize
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --time=12:00:00
#SBATCH --requeue
set -eo pipefail
. services/env.sh

head=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 { print $1 }')
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex())')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1
trap 'jobs -p | xargs -r kill' EXIT

services/data/start --node-ip-address="$head" &
if [ "$SLURM_JOB_NUM_NODES" -gt 1 ]; then
    srun --nodes=$((SLURM_JOB_NUM_NODES - 1)) --ntasks=$((SLURM_JOB_NUM_NODES - 1)) --exclude="$SLURMD_NODENAME" \
        services/data/start --address="$head:6379" &
fi
until ray health-check --address="$head:6379" 2>/dev/null; do
    kill -0 %1
    sleep 2
done
RAY_ADDRESS=$head:6379 jobs/featurize.py "$@"
