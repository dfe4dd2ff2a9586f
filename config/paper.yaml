# Every database, with the paper's architecture, epochs and splits: for a GPU cluster.
# Options are described in README.md.
data:
  sources:
    mitdb: all
    svdb: all
    vfdb: all
    nsrdb: all
    ltdb: all
    ecg5000: all
    perg-ioba: tables
    wisconsin: all
    iris: all
    mnist: all
    cardiology: all
    chapman: dated
    chapman-dates: all
    cpsc: cpsc-2018
    ptb-xl: all

features:
  window_beats: 3
  betti_levels: 100
  betti_convention: paper

beats:
  experiments:
    detection:
      task: detection
      records: [mitdb, svdb, nsrdb, ltdb]
      splits: 10
      balance: undersample
      per_patient_class: 3000
    typing:
      task: typing
      records: [mitdb, svdb, nsrdb, ltdb]
      splits: 10
      per_patient_class: 3000
    ds1-ds2:
      task: aami
      records: [mitdb:ds1]
      test_records: [mitdb:ds2]
      shared_patients: [mitdb/201]  # Records 201 and 202 are one person.
      seeds: [0, 1, 2, 3, 4]
      weight_power: 0
      per_patient_class: 1000
    extended-ds2:
      task: aami
      records: [mitdb:extended, svdb]
      test_records: [mitdb:ds2]
      further_tests: {extended-svdb: [svdb:test]}
      methods: [best, best-no-tda]
      seeds: [0, 1, 2, 3, 4]
  sequence_networks:
    best: &context
      model: ecgflow.models.context.ContextNetwork
      params: {topology: true}
      sequences_per_epoch: 8000
      calibration:  # As extras/extended-folds.yaml reports it.
        {N: [0.46, 0.96], S: [0.43, -0.13], V: [0.96, -1.24], F: [0.4, -2.18], Q: [0.48, -0.66]}
    best-no-tda:
      <<: *context
      params: {topology: false}
  networks:
    modular:
      model: ecgflow.models.modular.ModularNetwork
      params:
        channels: [waveform, sublevel, superlevel, code, residual, spectrum, features]
        <<: &layers
          wave_layers: [[64, 32, 1], [128, 6, 1], [128, 6, 1], [128, 4, 1]]
          wave_parts: 1
          betti_layers: [[64, 10, 1], [128, 6, 1], [128, 6, 1], [128, 4, 1]]
          betti_parts: 1
          feature_widths: [56, 28, 14]
          head_widths: [186, 62, 20]
          dropout: 0.5
    modular-no-tda:
      model: ecgflow.models.modular.ModularNetwork
      params:
        channels: [waveform, code, residual, spectrum, features]
        <<: *layers
  baselines:
    knn-euclidean:
      model: sklearn.neighbors.KNeighborsClassifier
      params: {n_neighbors: 5}
      max_examples: 5000
    knn-dtw:
      model: ecgflow.models.dtw.DtwNeighbours
      params: {n_neighbors: 5, band: 4, curves: 2}
      max_examples: 5000
    boosted-trees:
      model: sklearn.ensemble.HistGradientBoostingClassifier
      params: {max_iter: 300, max_depth: 6, l2_regularization: 1.0, early_stopping: false}
  training:
    epochs: 100
    batch_size: 64
    optimizer: adadelta
    learning_rate: 1.0
    schedule: constant
    weight_decay: 0
    fade_dropout: true
    keep: best
  autoencoder_training: {epochs: 30, learning_rate: 0.002}
  scoring: {without: [mitdb/232, mitdb/202]}

anomaly:
  experiments:
    ecg5000:
      records: [ecg5000]
      seeds: [0, 1, 2, 3, 4]
      show_restricted: true
      autoencoders:
        best:
          model: ecgflow.models.autoencoders.FoldedAutoencoder
          training: {epochs: 120, batch_size: 64, learning_rate: 0.01}
          corruption: {bumps: 0.7, noise: 1.0, warp: 1.5, drift: 1.5}
          band: [3, 80]
        paper:
          model: ecgflow.models.autoencoders.RepeatAutoencoder
          training:
            {epochs: 150, batch_size: 1, learning_rate: 0.001, schedule: constant, weight_decay: 0,
             keep: best}
      baselines: &anomaly-baselines
        pca: {model: sklearn.decomposition.PCA, params: {n_components: 4}}
        isolation-forest: {model: sklearn.ensemble.IsolationForest}
    mitdb: &across-people
      records: [mitdb:ds1]
      test_records: [mitdb:ds2]
      shared_patients: [mitdb/201]
      seeds: [0, 1, 2, 3, 4]
      autoencoders:
        best:
          model: ecgflow.models.autoencoders.FoldedAutoencoder
          params: {code: 4}
          training: {epochs: 10, batch_size: 64, learning_rate: 0.01}
          corruption: {bumps: 1.0, noise: 0.5}
      baselines: *anomaly-baselines
    mitdb-unadapted: {<<: *across-people, adapt: false}
  monitors:
    vfdb:
      beat_records: [mitdb:extended, svdb]
      rhythm_records: [vfdb]
      tests: {monitor-ds2: [mitdb:ds2]}
      seeds: [0, 1, 2, 3, 4]

continual:
  scenarios:
    class:
      source: cardiology
      paired: true
      splits: 5
      tasks:
        - {name: 0-1, classes: [AFIB, AVB_TYPE2]}
        - {name: 2-3, classes: [BIGEMINY, EAR]}
        - {name: 4-5, classes: [IVR, JUNCTIONAL]}
        - {name: 6-7, classes: [NOISE, NSR]}
        - {name: 8-9, classes: [SVT, TRIGEMINY]}
        - {name: 10-11, classes: [VT, WENCKEBACH]}
    time:
      source: chapman
      dates_from: chapman-dates
      unit_range: true
      validation_share: 0.2
      optimiser: {batch_size: 256}
      tasks:
        - {name: term-1, before: 2018-01-16}
        - {name: term-2, since: 2018-01-16, before: 2018-02-09}
        - {name: term-3, since: 2018-02-09, before: 2018-12-30}
    domain:
      source: cpsc
      labels: finding
      unit_range: true
      epochs: 40
      optimiser: {batch_size: 256}
      tasks: [{name: I, leads: [I]}, {name: II, leads: [II]}, {name: III, leads: [III]},
              {name: aVL, leads: [aVL]}, {name: aVR, leads: [aVR]}, {name: aVF, leads: [aVF]},
              {name: V1, leads: [V1]}, {name: V2, leads: [V2]}, {name: V3, leads: [V3]},
              {name: V4, leads: [V4]}, {name: V5, leads: [V5]}, {name: V6, leads: [V6]}]
    institute:
      source: chapman
      leads: [II, V2, aVL, aVR]
      epochs: 60
      optimiser: {batch_size: 256}
      tasks:
        - {name: chapman}
        - {name: cpsc, source: cpsc, labels: finding}
        - {name: ptb-xl, source: ptb-xl, labels: statement}
  methods:
    finetune: {strategy: ecgflow.learning.continual.strategy.Strategy}
    joint: {strategy: ecgflow.learning.continual.strategy.Joint}
    gem: {strategy: ecgflow.learning.continual.rivals.Gem}
    mir: {strategy: ecgflow.learning.continual.rivals.Mir}
    derpp: {strategy: ecgflow.learning.continual.rivals.DarkReplay}
    replay: {strategy: ecgflow.learning.continual.clops.Replay}
    clops: {strategy: ecgflow.learning.continual.clops.Clops}
    best: &best
      strategy: ecgflow.learning.continual.balanced.BalancedReplay
      network: {model: ecgflow.models.rhythm.RhythmNetwork}
      optimiser: {batch_size: 64, learning_rate: 0.004, weight_decay: 0.05, label_smoothing: 0.2, anneal: true}
      output_per_class: true
    clops-on-best: {<<: *best, strategy: ecgflow.learning.continual.clops.Clops}
    joint-on-best: {<<: *best, strategy: ecgflow.learning.continual.strategy.Joint}
  seeds: [0, 1, 2, 3, 4]
  ablations: {splits: 5, grid_splits: 5}

explorer:
  digits: {source: mnist, examples: 1000}
  heartbeats: {experiment: ds1-ds2, method: modular, examples: 10000}

svm:
  experiments:
    wisconsin: {records: [wisconsin], positive: [malignant], seeds: &ten [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}
    iris-1: {records: [iris], positive: [setosa], seeds: *ten}
    iris-2: {records: [iris], positive: [versicolor], seeds: *ten}
    iris-3: {records: [iris], positive: [virginica], seeds: *ten}
    perg: {records: [perg-ioba], positive: [abnormal], seeds: *ten}
    ecg-v: {records: [mitdb, svdb], positive: [V, E, r], negative: &normal [N, L, R, e, j, B]}
    ecg-s: {records: [mitdb, svdb], positive: [S, A, a, J, n], negative: *normal, seconds_before: 1}
  protocol:
    {repeats: 10, leave_one_out_up_to: 700, comparison_step: 1, cooling: 0.01, permutations: 9999}

compute:
  records_per_job: 16
  runs_per_job: 2
  memory_mb: 16000
  minutes: 120
