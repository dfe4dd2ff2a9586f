title: Beats, by their topology
authors: Dindin, Umeda and Chazal
about: >-
  A network reads each beat's waveform, features and Betti curves, and is tested on unseen patients.
  Only the paper's opening and its authors' own account were available, so its accuracies are not
  cited.
references:
  - >-
    Dindin M, Umeda Y, Chazal F. Topological data analysis for arrhythmia detection through modular
    neural networks. Canadian Conference on Artificial Intelligence, 2020. arXiv:1906.05795.

conditions:
  protocol:
    - {what: Databases, setting: beats.experiments.typing.records, must: lie_in,
       value: &databases [mitdb, svdb, nsrdb, ltdb, vfdb]}
    - {what: Task, setting: beats.experiments.typing.task, value: typing}
    - {what: Fixed test records, setting: beats.experiments.typing.test_records, value: []}
    - {what: Network, setting: beats.networks.modular.model, value: &network ecgflow.models.modular.ModularNetwork}
    - {what: Network without topology, setting: beats.networks.modular-no-tda.model, value: *network}
    - {what: Channels, setting: beats.networks.modular.params.channels,
       value: [waveform, sublevel, superlevel, code, residual, spectrum, features]}
    - {what: Channels without topology, setting: beats.networks.modular-no-tda.params.channels,
       value: [waveform, code, residual, spectrum, features]}
  detection:
    - {what: Databases, setting: beats.experiments.detection.records, must: lie_in, value: *databases}
    - {what: Task, setting: beats.experiments.detection.task, value: detection}
    - {what: Fixed test records, setting: beats.experiments.detection.test_records, value: []}
  de-chazal:
    - {what: Task, setting: beats.experiments.ds1-ds2.task, value: aami}
    - {what: Training records, setting: beats.experiments.ds1-ds2.records, value: ["mitdb:ds1"]}
    - {what: Test records, setting: beats.experiments.ds1-ds2.test_records, value: ["mitdb:ds2"]}
    - {what: Records used, setting: records_used.ds1-ds2, value: 44}
  size:
    - {what: Databases, setting: beats.experiments.typing.records, value: *databases}
    - {what: Share of patients tested, setting: beats.experiments.typing.test_share, value: 0.3}
    - {what: "Epochs, against a related network of Dindin's", setting: beats.training.epochs,
       must: reach, value: 100}
    - {what: "The paper's layers were not available, so ours stand in for them."}

claims:
  - title: Topology helps to tell the types of abnormal beat apart.
    where: {experiment: typing, metric: balanced_accuracy}
    needs: [protocol]
    remarks: [size]
    checks:
      - {title: Paired gain in balanced accuracy, score: &gain {method: modular-minus-modular-no-tda}}
  - title: Topology helps typing more than it helps detection.
    where: {experiment: typing, metric: balanced_accuracy}
    needs: [protocol, detection]
    remarks: [size]
    checks:
      - {title: Gain in typing minus gain in detection, score: *gain, minus: {experiment: detection}}

tables:
  - title: Other methods on MIT-BIH, trained on DS1 and tested on DS2
    source: >-
      Llamedo's and Zahid's are from their abstracts, and the rest are as other papers quote them.
      Their classes and leads differ as marked.
    where: {experiment: ds1-ds2}
    needs: [de-chazal]
    columns:
      S sensitivity: {metric: sensitivity_S}
      S predictivity: {metric: predictivity_S}
      S F1: {metric: f1_S}
      V sensitivity: {metric: sensitivity_V}
      V predictivity: {metric: predictivity_V}
      V F1: {metric: f1_V}
    rows:
      - {title: "de Chazal 2004, two leads", published: [0.759, 0.385, 0.511, 0.777, 0.819, 0.797]}
      - {title: "Llamedo 2011, three classes", published: [0.77, 0.39, 0.518, 0.81, 0.87, 0.839]}
      - {title: "Mondéjar-Guerra 2019, e and j as S", published: [0.781, 0.497, 0.607, 0.947, 0.939, 0.943]}
      - {title: "Wang 2021, watches DS2", published: [0.746, 0.895, 0.814, 0.957, 0.933, 0.944]}
      - {title: "Zahid 2022, three classes", published: [0.825, 0.822, 0.823, 0.961, 0.944, 0.952]}
      - {title: "Teijeiro 2018, clusters and rules", published: [0.872, 0.840, 0.855, 0.946, 0.968, 0.957]}
      - {title: best, where: {method: best}}
      - {title: modular, where: {method: modular}}
