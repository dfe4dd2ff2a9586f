# Patient-grouped cross-validation of `best` on the training patients of `extended-ds2`:
#   snakemake --cores all beats --configfile config/extras/extended-folds.yaml
preset: standard
name: extended-folds
beats:
  experiments:
    detection: null
    typing: null
    ds1-ds2: null
    extended-ds2: null
    extended-folds:
      task: aami
      records: [mitdb:extended, svdb:training]
      cross_validate: true
      splits: 4
      methods: [best]
compute:
  runs_per_job: 1
