# Snakemake decides what runs; these stages version what it made. See docs/dvc-and-mlflow.md.
# `ecgflow dvc` adapts this file to a folder that is no checkout.
stages:
  # These point the links in .inputs at the code, presets and cohorts that the config leads to.
  # DVC stops at a link to a deleted file, so each runs before the links that it may remove are read.
  links:
    cmd: &link ecgflow dvc --links --config preset=${preset}
    deps: ["config/${preset}.yaml"]
  links-direct:
    cmd: *link
    deps: [.inputs/direct]
  links-indirect:
    cmd: *link
    deps: [.inputs/indirect]
  # `persist` stops DVC from deleting a stage's outputs before it runs.
  raw:
    # Sources that come with a library fetch nothing, but DVC insists on the folder.
    cmd: mkdir -p "data/${preset}" && ecgflow run fetch --config preset=${preset}
    deps: ["config/${preset}.yaml", .inputs, src/ecgflow/data]
    outs:
      - data/${preset}: {persist: true}
  features:
    cmd: ecgflow run features --config preset=${preset}
    deps: ["config/${preset}.yaml", .inputs, "data/${preset}", src]
    outs:
      - work/${preset}: {persist: true}
  train:
    cmd: ecgflow run report --config preset=${preset}
    deps: [.inputs, "work/${preset}", src, workflow/rules, Snakefile]
    params:
      - config/${preset}.yaml:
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
