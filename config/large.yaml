# About 20,000 people's recordings, from which the packaged model is trained.
# Options are described in README.md.
data:
  sources:
    mitdb: all
    svdb: standard
    vfdb: standard
    qtdb: large
    ptb-xl: large
    challenge-2017: labelled
    challenge-2015: labelled
    ltafdb: labels
    nsrdb-labels: labels
    incartdb: labels
    afdb: labels

beats:
  experiments:
    large-ds2:
      task: aami
      records: [mitdb:extended, svdb, qtdb]
      validation_records: [mitdb:validation, svdb:validation, qtdb:validation]
      test_records: [mitdb:ds2]
      further_tests: {large-svdb: [svdb:test], large-qtdb: [qtdb:test]}
  holter_networks:
    best: &holter
      model: ecgflow.models.holter.HolterNetwork
      params: {topology: true}
      splicing: {fibrillation: 0.1}
      training: {epochs: 7, weight_decay: 0.15}
      timing_training: {epochs: 10, learning_rate: 0.004, weight_decay: 0.05}
      strips: [ptb-xl, challenge-2017, challenge-2015]
      beat_times: [ltafdb, nsrdb-labels, incartdb, afdb]
      rhythm_records: [vfdb:training]
      rhythm_tests: [vfdb:test]
    best-no-tda:
      <<: *holter
      params: {topology: false}
  scoring: {without: [mitdb/232, mitdb/202]}

anomaly:
  monitors:
    vfdb:
      beat_records: [mitdb:extended, svdb]
      rhythm_records: [vfdb]
      alarms: [challenge-2015]
      calm_strips: [challenge-2017]
      tests: {monitor-ds2: [mitdb:ds2]}
      rhythm_training: {epochs: 8, batch_size: 512, weight_decay: 0.1}
      rules: {rhythm: 0.7}

compute:
  runs_per_job: 1
