# A simulated cohort: no download, and no claim. Options are described in README.md.
data:
  sources:
    simulated: all
    simulated-beats: all
    simulated-retinas: all
    iris: all
    sklearn-digits: all
    simulated-frames: all
  simulation: {patients: 20, minutes: 4, seed: 0, emergencies: true}

features:
  window_beats: 3
  betti_levels: 100

beats:
  experiments:
    detection: {task: detection, records: [simulated], splits: 2, balance: undersample}
    typing: {task: typing, records: [simulated], splits: 2}
    ds1-ds2:
      task: aami
      records: [simulated:ds1]
      test_records: [simulated:ds2]
      weight_power: 0.5
  sequence_networks:
    best:
      model: ecgflow.models.context.ContextNetwork
      params: {members: 1}
      sequence_beats: 64
      sequences_per_epoch: 600
      training: {epochs: 4, batch_size: 8, learning_rate: 0.003, max_gradient_norm: 1}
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
      max_examples: 500
    knn-dtw:
      model: ecgflow.models.dtw.DtwNeighbours
      params: {n_neighbors: 5, band: 4, curves: 2}
      max_examples: 500
    boosted-trees:
      model: sklearn.ensemble.HistGradientBoostingClassifier
      params: {max_iter: 20, max_depth: 4}
  training: {epochs: 6, batch_size: 64, learning_rate: 0.003}
  autoencoder_training: {epochs: 3, learning_rate: 0.002}
  stretching: {factors: [0.6, 1, 1.6], per_patient_class: 30}
  scoring: {resamples: 500}

anomaly:
  experiments:
    ecg5000:
      records: [simulated-beats]
      autoencoders:
        best:
          model: ecgflow.models.autoencoders.FoldedAutoencoder
          training: {epochs: 20, batch_size: 32, learning_rate: 0.01}
          corruption: {bumps: 0.7, noise: 1.0, warp: 0.8, drift: 1.5}
          band: [3, 25]
        paper:
          model: ecgflow.models.autoencoders.RepeatAutoencoder
          params: {code: 16}
          per_epoch: 160
          training: {epochs: 5, batch_size: 16, learning_rate: 0.01}
      baselines: &anomaly-baselines
        pca: {model: sklearn.decomposition.PCA, params: {n_components: 4}}
        isolation-forest: {model: sklearn.ensemble.IsolationForest, params: {n_estimators: 30}}
    mitdb:
      records: [simulated:ds1]
      test_records: [simulated:ds2]
      context: true
      autoencoders:
        best:
          model: ecgflow.models.autoencoders.ContextAutoencoder
          training: {epochs: 20, batch_size: 64}
          corruption: {ectopy: true}
      baselines: *anomaly-baselines
  monitors:
    vfdb:
      beat_records: [simulated:ds1]
      rhythm_records: [simulated:ds2]
      folds: 2
      width: 32
      beat_training: {epochs: 5, batch_size: 128}
      rhythm_training: {epochs: 6, batch_size: 128}
  resamples: 200

continual:
  scenarios:
    class:
      <<: &quick {source: simulated-frames, leads: [MLII], epochs: 3, optimiser: {learning_rate: 0.001}}
      paired: true
      tasks:
        - {name: AFIB-N, classes: [AFIB, N]}
        - {name: SVTA-B, classes: [SVTA, B]}
    domain:
      <<: *quick
      tasks: [{name: MLII, leads: [MLII]}, {name: V1, leads: [V1]}]
  methods:
    finetune: {strategy: ecgflow.learning.continual.strategy.Strategy}
    joint: {strategy: ecgflow.learning.continual.strategy.Joint}
    gem: {strategy: ecgflow.learning.continual.rivals.Gem}
    mir: {strategy: ecgflow.learning.continual.rivals.Mir}
    derpp: {strategy: ecgflow.learning.continual.rivals.DarkReplay}
    replay: {strategy: ecgflow.learning.continual.clops.Replay}
    clops: {strategy: ecgflow.learning.continual.clops.Clops}
    best:
      strategy: ecgflow.learning.continual.balanced.BalancedReplay
      network: {model: ecgflow.models.rhythm.RhythmNetwork}
      optimiser: {batch_size: 16, learning_rate: 0.004, weight_decay: 0.05, label_smoothing: 0.2, anneal: true}
      output_per_class: true
  seeds: [0]
  resamples: 100

explorer:
  digits: {source: sklearn-digits, examples: 1000}
  heartbeats: {experiment: ds1-ds2, method: modular, examples: 1500}

svm:
  experiments:
    iris-2: {records: [iris], positive: [versicolor]}
    perg: {records: [simulated-retinas], positive: [abnormal]}
    ecg-v: {records: [simulated], positive: [V], negative: [N], beats_per_patient: 2, points: 64}
  protocol:
    {outer_folds: 3, repeats: 1, leave_one_out_up_to: 60, grid_step: 1.5, comparison_step: 7,
     cooling: 0.4, subsets: 3, permutations: 99}
  resamples: 500

compute:
  runs_per_job: 6
