# Patient-grouped cross-validation inside DS1, for choosing a design without looking at DS2:
#   snakemake --cores all beats --configfile config/extras/ds1-folds.yaml
preset: standard
name: ds1-folds
beats:
  experiments:
    detection: null
    typing: null
    ds1-ds2: null
    extended-ds2: null
    ds1-folds:
      task: aami
      records: [mitdb:ds1]
      cross_validate: true
      splits: 4
      methods: [modular, modular-no-tda]
      weight_power: 0
      per_patient_class: 1000
