title: Anomalies, by an autoencoder
authors: The LSTM autoencoder on ECG5000
about: >-
  An autoencoder learns normal beats alone, and flags those that it rebuilds badly. The sources are a
  tutorial and a write-up that follows it.
references:
  - Curiousily. A tutorial on anomaly detection in ECG5000 with an LSTM autoencoder.
  - Alamr and Artoli. A transformer for anomaly detection, scored on ECG5000. The abstract was read.
  - Matias et al., 2021. A variational autoencoder with local similarity. The abstract was read.

conditions:
  data:
    - {what: Data, setting: anomaly.experiments.ecg5000.records, value: [ecg5000]}
    - {what: Beats, setting: records.ecg5000, value: 5000}
  training:
    - {what: Network, setting: anomaly.experiments.ecg5000.autoencoders.paper.model,
       value: ecgflow.models.autoencoders.RepeatAutoencoder}
    - {what: Changes to the network, setting: anomaly.experiments.ecg5000.autoencoders.paper.params, value: {}}
    - {what: Beats in a step, setting: anomaly.experiments.ecg5000.autoencoders.paper.training.batch_size, value: 1}
    - {what: Limit on an epoch's beats, setting: anomaly.experiments.ecg5000.autoencoders.paper.per_epoch}
  tutorial:
    - {what: Epochs, setting: anomaly.experiments.ecg5000.autoencoders.paper.training.epochs,
       must: reach, value: 150}
  threshold:
    - {what: "Their thresholds were set by eye. Ours is fixed on validation normals, and each seed draws its own test beats."}
  design:
    - {what: "This is our own autoencoder, not the published network."}
  others:
    - {what: Each paper has a protocol of its own.}

tables:
  - title: 145 normal and 145 abnormal test beats
    source: >-
      From the tutorial's and the write-up's counts, as shares. The write-up states 98.26%, but its counts
      give 98.62%.
    where: {experiment: ecg5000, variant: source-protocol}
    needs: [data]
    remarks: [threshold]
    columns:
      Normal beats right: {metric: specificity}
      Abnormal beats right: {metric: sensitivity}
      Accuracy: {metric: balanced_accuracy}
    rows:
      - {title: "The tutorial (ours: paper)", where: {method: paper}, needs: [training, tutorial],
         published: [0.9793, 0.9793, 0.9793]}
      - {title: "The write-up (ours: best)", where: {method: best}, published: [0.9724, 1, 0.9862]}
  - title: Other results on ECG5000
    source: From the papers' abstracts.
    where: {experiment: ecg5000}
    needs: [others]
    columns: {AUC: {metric: auc}, Sensitivity: {metric: sensitivity}}
    rows:
      - {title: "Alamr and Artoli: transformer", published: [0.99, 0.981]}
      - {title: "Matias et al.: variational autoencoder", published: [0.9879]}
      - {title: best, where: {method: best}}
      - {title: paper, where: {method: paper}}
      - {title: pca, where: {method: pca}}
      - {title: isolation-forest, where: {method: isolation-forest}}

claims:
  - title: The tutorial's LSTM autoencoder gets nearly all of 290 test beats right.
    where: &test {experiment: ecg5000, variant: source-protocol, metric: balanced_accuracy}
    needs: [data, training, tutorial]
    remarks: [threshold]
    checks:
      - {title: Accuracy of our “paper”, score: {method: paper}, must: reach}
  - title: An autoencoder that has seen normal beats alone can be as accurate as the write-up's.
    where: *test
    needs: [data]
    remarks: [design, threshold]
    checks:
      - {title: Accuracy of our “best”, score: {method: best}, must: reach}
