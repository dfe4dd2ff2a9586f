# Real data, sized for a laptop. paper.yaml extends it. Options are described in README.md.
data:
  sources:
    mitdb: all
    svdb: standard
    vfdb: standard
    ecg5000: all
    perg-ioba: tables
    wisconsin: all
    iris: all
    mnist: all
    cardiology: all
    chapman: standard
    ptb-xl: standard

features:
  window_beats: 3
  betti_levels: 100

beats:
  experiments:
    detection: {task: detection, records: [mitdb, svdb], splits: 3, balance: undersample}
    typing: {task: typing, records: [mitdb, svdb], splits: 3}
    ds1-ds2:
      task: aami
      records: [mitdb:ds1]
      test_records: [mitdb:ds2]
      shared_patients: [mitdb/201]  # Records 201 and 202 are one person.
      seeds: [0, 1, 2]
      validation_share: 0.15
      weight_power: 0
      per_patient_class: 1000
      methods: [best, modular, modular-no-tda, knn-euclidean, knn-dtw, boosted-trees]
    extended-ds2:
      task: aami
      records: [mitdb:extended, svdb]
      test_records: [mitdb:ds2]
      validation_share: 0.15
      further_tests: {extended-svdb: [svdb:test]}
      methods: [best, best-no-tda]
      seeds: [0, 1, 2]
  sequence_networks:
    best: &context
      model: ecgflow.models.context.ContextNetwork
      params: {topology: true}
      sequences_per_epoch: 8000
    best-no-tda:
      <<: *context
      params: {topology: false}
  networks:
    modular:
      model: ecgflow.models.modular.ModularNetwork
      params:
        channels: [waveform, sublevel, superlevel, code, residual, spectrum, features]
    modular-no-tda:
      model: ecgflow.models.modular.ModularNetwork
      params:
        channels: [waveform, code, residual, spectrum, features]
  baselines:
    knn-euclidean:
      model: sklearn.neighbors.KNeighborsClassifier
      params: {n_neighbors: 5}
      max_examples: 1500
    knn-dtw:
      model: ecgflow.models.dtw.DtwNeighbours
      params: {n_neighbors: 5, band: 4, curves: 2}
      max_examples: 1500
    boosted-trees:
      model: sklearn.ensemble.HistGradientBoostingClassifier
      params: {max_iter: 100, max_depth: 6, l2_regularization: 1.0, early_stopping: false}
  training: {epochs: 8, batch_size: 128, learning_rate: 0.003}
  autoencoder_training: {epochs: 6, learning_rate: 0.002}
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
          seeds: [0]  # Shortened; the paper preset has it whole.
          training:
            {epochs: 12, batch_size: 8, learning_rate: 0.001, schedule: constant, weight_decay: 0,
             keep: best}
      baselines: &anomaly-baselines
        pca: {model: sklearn.decomposition.PCA, params: {n_components: 4}}
        isolation-forest: {model: sklearn.ensemble.IsolationForest}
    mitdb: &across-people
      records: [mitdb:ds1]
      test_records: [mitdb:ds2]
      shared_patients: [mitdb/201]
      seeds: [0, 1, 2]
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
      seeds: [0, 1, 2]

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
      source: ptb-xl
      leads: [II]
      unit_range: true
      epochs: 10
      optimiser: &quicker {batch_size: 64, learning_rate: 0.001}
      tasks:
        - {name: 1984-1991, before: 1992-01-01}
        - {name: 1992-1995, since: 1992-01-01, before: 1996-01-01}
        - {name: 1996-2001, since: 1996-01-01}
    domain:
      source: ptb-xl
      labels: diagnosis
      most_patients: 1500
      unit_range: true
      epochs: 5
      optimiser: *quicker
      tasks: [{name: I, leads: [I]}, {name: II, leads: [II]}, {name: III, leads: [III]},
              {name: aVL, leads: [aVL]}, {name: aVR, leads: [aVR]}, {name: aVF, leads: [aVF]},
              {name: V1, leads: [V1]}, {name: V2, leads: [V2]}, {name: V3, leads: [V3]},
              {name: V4, leads: [V4]}, {name: V5, leads: [V5]}, {name: V6, leads: [V6]}]
    institute:
      source: ptb-xl
      leads: [II]
      epochs: 10
      optimiser: *quicker
      tasks:
        - {name: chapman, source: chapman}
        - {name: ptb-xl-0, site: 0}
        - {name: ptb-xl-1, site: 1}
        - {name: ptb-xl-2, site: 2}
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
    clops-on-best: {<<: *best, strategy: ecgflow.learning.continual.clops.Clops, most_seeds: 1}
    joint-on-best: {<<: *best, strategy: ecgflow.learning.continual.strategy.Joint, most_seeds: 1}
  ablations: {splits: 2, storage: [0.1, 0.25, 1], acquisition: [0.1, 0.5, 1]}

explorer:
  digits: {source: mnist, examples: 1000}
  heartbeats: {experiment: ds1-ds2, method: modular, examples: 10000}

svm:
  experiments:
    wisconsin: {records: [wisconsin], positive: [malignant]}
    iris-1: {records: [iris], positive: [setosa], seeds: [0, 1, 2]}
    iris-2: {records: [iris], positive: [versicolor], seeds: [0, 1, 2]}
    iris-3: {records: [iris], positive: [virginica], seeds: [0, 1, 2]}
    perg: {records: [perg-ioba], positive: [abnormal]}
    ecg-v: {records: [mitdb], positive: [V, E, r], negative: [N, L, R, e, j, B]}
    ecg-s:  # The wave reaches back to the beat before, since an S beat is early.
      {records: [mitdb], positive: [S, A, a, J, n], negative: [N, L, R, e, j, B], seconds_before: 1}
