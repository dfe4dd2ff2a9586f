# About 20,000 people's recordings, from which the packaged models are trained.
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
  experiments:
    svdb:
      records: [mitdb:extended, svdb]
      validation_records: [mitdb:validation, svdb:validation]
      test_records: [svdb:test]
      context: true
      strips: [ptb-xl, challenge-2017]
      notice_tests:
        shape-healthy: [qtdb:healthy]
        shape-sinus: [mitdb:sinus]
        shape-changes-ds1: [mitdb:conduction-ds1]
        shape-changes-ds2: [mitdb:conduction-ds2]
      autoencoders:
        best: &in-context
          model: ecgflow.models.autoencoders.ContextAutoencoder
          training: {epochs: 3, batch_size: 256}
          corruption: {ectopy: true}
          seeds: [0, 1, 2]
        plain: {<<: *in-context, corruption: {}, seeds: [0]}
      baselines:
        # On svdb's training people, these sizes gave the best AUC and found the most S beats.
        pca: {model: sklearn.decomposition.PCA, params: {n_components: 1}}
        pca-20: {model: sklearn.decomposition.PCA, params: {n_components: 20}}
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
