# Every database, with the paper's architecture, epochs and splits: for a GPU cluster.
# This file holds what differs from standard.yaml. Options are described in README.md.
extends: standard

data:
  sources:
    svdb: all
    vfdb: all
    nsrdb: all
    ltdb: all
    chapman: dated
    chapman-dates: all
    cpsc: cpsc-2018
    ptb-xl: all

features:
  betti_convention: paper

beats:
  experiments:
    detection: &all-holters {records: [mitdb, svdb, nsrdb, ltdb], splits: 10, per_patient_class: 3000}
    typing: {<<: *all-holters}
    ds1-ds2: {seeds: [0, 1, 2, 3, 4], methods: []}  # All methods.
    extended-ds2: {seeds: [0, 1, 2, 3, 4]}
  networks:
    modular:
      params: &layers
        wave_layers: [[64, 32, 1], [128, 6, 1], [128, 6, 1], [128, 4, 1]]
        wave_parts: 1
        betti_layers: [[64, 10, 1], [128, 6, 1], [128, 6, 1], [128, 4, 1]]
        betti_parts: 1
        feature_widths: [56, 28, 14]
        head_widths: [186, 62, 20]
        dropout: 0.5
    modular-no-tda:
      params: {<<: *layers}
  baselines:
    knn-euclidean: {max_examples: 5000}
    knn-dtw: {max_examples: 5000}
    boosted-trees: {params: {max_iter: 300}}
  training:
    epochs: 100
    batch_size: 64
    optimizer: adadelta
    learning_rate: 1.0
    schedule: constant
    weight_decay: 0
    fade_dropout: true
    keep: best
  autoencoder_training: {epochs: 30}

anomaly:
  experiments:
    ecg5000:
      autoencoders:
        paper: {seeds: null, training: {epochs: 150, batch_size: 1}}  # With every seed.
    mitdb: {seeds: [0, 1, 2, 3, 4]}
    mitdb-unadapted: {seeds: [0, 1, 2, 3, 4]}
  monitors:
    vfdb: {seeds: [0, 1, 2, 3, 4]}

continual:
  scenarios:
    time:
      source: chapman
      dates_from: chapman-dates
      leads: []  # All leads.
      validation_share: 0.2
      epochs: 20
      optimiser: {batch_size: 256, learning_rate: 0.0001}
      tasks:
        - {name: term-1, before: 2018-01-16}
        - {name: term-2, since: 2018-01-16, before: 2018-02-09}
        - {name: term-3, since: 2018-02-09, before: 2018-12-30}
    domain:
      source: cpsc
      labels: finding
      most_patients: null
      epochs: 40
      optimiser: {batch_size: 256, learning_rate: 0.0001}
    institute:
      source: chapman
      leads: [II, V2, aVL, aVR]
      epochs: 60
      optimiser: {batch_size: 256, learning_rate: 0.0001}
      tasks:
        - {name: chapman}
        - {name: cpsc, source: cpsc, labels: finding}
        - {name: ptb-xl, source: ptb-xl, labels: statement}
  methods:
    clops-on-best: {most_seeds: null}
    joint-on-best: {most_seeds: null}
  seeds: [0, 1, 2, 3, 4]
  ablations:
    {splits: 5, grid_splits: 5, storage: [0.1, 0.25, 0.5, 1], acquisition: [0.1, 0.25, 0.5, 1]}

svm:
  experiments:
    wisconsin: {seeds: &ten [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}
    iris-1: {seeds: *ten}
    iris-2: {seeds: *ten}
    iris-3: {seeds: *ten}
    perg: {seeds: *ten}
    ecg-v: {records: [mitdb, svdb]}
    ecg-s: {records: [mitdb, svdb]}
  protocol:
    {repeats: 10, leave_one_out_up_to: 700, comparison_step: 1, cooling: 0.01, permutations: 9999}

compute:
  records_per_job: 16
  memory_mb: 16000
  minutes: 120
