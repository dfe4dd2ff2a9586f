# snakemake --workflow-profile workflow/profiles/pbs --config preset=paper

# For PBS Pro and OpenPBS. For SGE or another scheduler, change these two commands.
executor: cluster-generic
cluster-generic-submit-cmd: >-
  qsub -V -j oe -o .snakemake/log -l walltime=00:{resources.runtime}:00
  -l select=1:ncpus={threads}:mem={resources.mem_mb}mb:ngpus={resources.gpu}
cluster-generic-cancel-cmd: qdel

default-resources:
  gpu: 0
set-resources:
  # Take a study out to train it on CPUs.
  train_beats: &gpu
    gpu: 1
  train_anomaly: *gpu
  train_continual: *gpu

jobs: 100
local-cores: 2
retries: 2
keep-going: true
latency-wait: 60

# As in the default profile.
ignore-incomplete: true
nolock: true
scheduler: greedy
