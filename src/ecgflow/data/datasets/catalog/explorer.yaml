mnist:
  title: MNIST handwritten digits, test set
  url: https://ossci-datasets.s3.amazonaws.com/mnist
  version: "1"
  licence: CC BY-SA 3.0
  redistributable: true
  citation: LeCun Y, Cortes C, Burges CJC. The MNIST database of handwritten digits.
  reader: ecgflow.data.datasets.digits.read_mnist
  checksums:
    t10k-images-idx3-ubyte.gz: 8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6
    t10k-labels-idx1-ubyte.gz: f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6

sklearn-digits:
  title: Optical Recognition of Handwritten Digits, as scikit-learn bundles it
  version: "1"
  licence: CC BY 4.0
  redistributable: true
  citation: >-
    Alpaydin E, Kaynak C. Optical Recognition of Handwritten Digits.
    UCI Machine Learning Repository, 1998.
  reader: ecgflow.data.datasets.digits.read_bundled
