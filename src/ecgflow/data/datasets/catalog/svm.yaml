perg-ioba:
  title: PERG-IOBA, pattern electroretinograms
  url:
    - https://physionet-open.s3.amazonaws.com/perg-ioba-dataset/1.0.0
    - https://physionet.org/files/perg-ioba-dataset/1.0.0
  version: 1.0.0
  licence: ODC-By 1.0
  redistributable: true
  citation: >-
    Fernández I, Cuadrado Asensio R, Larriba Y, Rueda C, Coco-Martín RM. A comprehensive dataset of
    pattern electroretinograms for ocular electrophysiology research: the PERG-IOBA dataset.
    PhysioNet, 2024.
  reader: ecgflow.data.datasets.wave_sets.read_perg
  sets: {tables: [csv/*.csv]}

wisconsin:
  title: Breast Cancer Wisconsin (Original)
  url: https://archive.ics.uci.edu/ml/machine-learning-databases/breast-cancer-wisconsin
  version: "1992"
  licence: CC BY 4.0
  redistributable: true
  citation: Wolberg WH. Breast Cancer Wisconsin (Original). UCI Machine Learning Repository.
  reader: ecgflow.data.datasets.wave_sets.read_wisconsin
  checksums:
    breast-cancer-wisconsin.data: 402c585309c399237740f635ef9919dc512cca12cbeb20de5e563a4593f22b64

iris:
  title: Iris, as scikit-learn bundles it
  version: "1"
  licence: BSD-3-Clause, with scikit-learn
  redistributable: true
  citation: >-
    Fisher RA. The use of multiple measurements in taxonomic problems. Annals of Eugenics
    7(2):179-188, 1936.
  reader: ecgflow.data.datasets.wave_sets.read_iris

simulated-retinas:
  title: Simulated pattern electroretinograms
  version: "1"
  licence: MIT
  redistributable: true
  simulated: true
  citation: Made by ecgflow.
  reader: ecgflow.data.datasets.wave_sets.simulate_retinas
