# snakemake --workflow-profile workflow/profiles/slurm --config preset=paper

# Your cluster's names go here, and nowhere else. Without them, Slurm's defaults apply.
default-resources:
  tasks: 1
  # slurm_account: my-lab
  # slurm_partition: cpu
set-resources:
  # Take a study out to train it on CPUs.
  train_beats: &gpu
    gpu: 1
    # slurm_partition: gpu
  train_anomaly: *gpu
  train_continual: *gpu

executor: slurm
jobs: 100
local-cores: 2
retries: 2
keep-going: true
latency-wait: 60
slurm-requeue: true
# squeue answers on every cluster; with sacct, Snakemake waits for ever where accounting is off.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5

# As in the default profile.
ignore-incomplete: true
nolock: true
scheduler: greedy
