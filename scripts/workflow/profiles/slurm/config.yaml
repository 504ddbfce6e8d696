# One Slurm job with one GPU for each shard. Copy this folder, and fill in your cluster's names.
# Without accounting, add --slurm-no-account --slurm-status-command squeue to the command.
executor: slurm
jobs: 16  # submitted at once
retries: 2
latency-wait: 60  # seconds for a part to show on a network disk

default-resources:
  # slurm_account: my-project
  # slurm_partition: cpu
  runtime: 60  # minutes
  mem_mb: 8000

set-threads:
  shard: 4

set-resources:
  shard:
    # slurm_partition: gpu
    # gpu_model: h100
    gpu: 1
    runtime: 240
    mem_mb: 32000
