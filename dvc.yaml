# Snakemake decides what runs; these stages version what it made. See docs/dvc-and-mlflow.md.
# `persist` stops DVC from deleting a stage's outputs before it runs.
stages:
  raw:
    cmd: snakemake --cores all fetch --config preset=${preset}
    deps: [src/ecgflow/data]
    params:
      - config/${preset}.yaml: [data]
    outs:
      - data/${preset}: {persist: true}
  features:
    cmd: snakemake --cores all features --config preset=${preset}
    deps: ["data/${preset}", src]
    params:
      - config/${preset}.yaml: [data, features]
    outs:
      - work/${preset}: {persist: true}
  train:
    cmd: snakemake --cores all report --config preset=${preset}
    deps: ["work/${preset}", src, workflow/rules, Snakefile]
    params:
      - config/${preset}.yaml: [data, features, beats, anomaly, continual, explorer, svm]
    outs:
      - results/${preset}: {persist: true}

metrics:
  - results/${preset}/metrics.json

plots:
  - results/${preset}/headline.csv:
      template: bar_horizontal
      x: value
      y: score
      title: Test scores
  - results/${preset}/figures/beats-topology-table.png
  - results/${preset}/figures/beats-heart-rate.png
