title: Waveforms, by an SVM
authors: Boardman; Girolami and He
about: >-
  An SVM with searched parameters classifies whole waves from a small cohort, and densities say how
  sure it is. Boardman's slides were available; his thesis and the papers' bodies were not.
references:
  - Boardman. Slides on classifying retinal waveforms with an SVM; the annealing is Boardman and Trappenberg's.
  - >-
    Girolami and He. Probability density estimation from optimally condensed data samples. IEEE
    Transactions on Pattern Analysis and Machine Intelligence, 2003.

conditions:
  wisconsin:
    - {what: Data, setting: svm.experiments.wisconsin.records, value: [wisconsin]}
    - {what: Class, setting: svm.experiments.wisconsin.positive, value: [malignant]}
    - {what: A chosen other class, setting: svm.experiments.wisconsin.negative, value: []}
  iris-1:
    - {what: Data, setting: svm.experiments.iris-1.records, value: [iris]}
    - {what: Class, setting: svm.experiments.iris-1.positive, value: [setosa]}
    - {what: A chosen other class, setting: svm.experiments.iris-1.negative, value: []}
  iris-2:
    - {what: Data, setting: svm.experiments.iris-2.records, value: [iris]}
    - {what: Class, setting: svm.experiments.iris-2.positive, value: [versicolor]}
    - {what: A chosen other class, setting: svm.experiments.iris-2.negative, value: []}
  iris-3:
    - {what: Data, setting: svm.experiments.iris-3.records, value: [iris]}
    - {what: Class, setting: svm.experiments.iris-3.positive, value: [virginica]}
    - {what: A chosen other class, setting: svm.experiments.iris-3.negative, value: []}
  retinas:
    - {what: "His retinal recordings are private, and other retinas stand in for them."}
  validation:
    - {what: "As in his protocol, the validation that chose the setting also scores it."}

tables:
  - title: Accuracy of the grid search
    source: From Boardman's slides.
    where: {method: grid}
    remarks: [validation]
    columns: {His protocol: {metric: accuracy_unnested}}
    rows:
      - {title: "Wisconsin", where: {experiment: wisconsin}, needs: [wisconsin], published: [0.969], spread: 0.0018}
      - {title: "Iris, setosa", where: {experiment: iris-1}, needs: [iris-1], published: [1]}
      - {title: "Iris, versicolor", where: {experiment: iris-2}, needs: [iris-2], published: [0.969], spread: 0.0055}
      - {title: "Iris, virginica", where: {experiment: iris-3}, needs: [iris-3], published: [0.971], spread: 0.0077}
      - {title: "Retinal A, 38 × 145", where: {experiment: perg}, needs: [retinas], published: [0.947]}
      - {title: "Retinal B, 14 × 145", published: [0.994]}
      - {title: "Retinal B, 14 × 14,935", published: [0.908]}

claims:
  - title: The searched SVM reaches its published accuracy on Wisconsin's tumours.
    where: &his {method: grid, metric: accuracy_unnested}
    needs: [wisconsin]
    remarks: [validation]
    checks:
      - {title: Accuracy, score: {experiment: wisconsin}, must: reach}
  - title: The searched SVM reaches its published accuracy for each iris against the rest.
    where: *his
    needs: [iris-1, iris-2, iris-3]
    checks:
      - {title: Setosa, score: {experiment: iris-1}, must: reach}
      - {title: Versicolor, score: {experiment: iris-2}, must: reach}
      - {title: Virginica, score: {experiment: iris-3}, must: reach}
  - title: The searched SVM reaches its published accuracy on retinal waves.
    where: *his
    needs: [retinas]
    checks:
      - {title: "Accuracy, against his set A", score: {experiment: perg}, must: reach}
  - title: Derivatives, spectra and wavelets barely change the accuracy on retinal waves.
    where: {experiment: perg, method: grid, metric: accuracy_difference}
    needs: [retinas]
    checks:
      - {title: Paired gain from the derivative, score: {variant: view-derivative}, must: cover}
      - {title: Paired gain from the second derivative, score: {variant: view-second-derivative}, must: cover}
      - {title: Paired gain from the spectrum, score: {variant: view-spectrum}, must: cover}
      - {title: Paired gain from Daubechies wavelets, score: {variant: view-daubechies}, must: cover}
      - {title: Paired gain from symlets, score: {variant: view-symlet}, must: cover}
