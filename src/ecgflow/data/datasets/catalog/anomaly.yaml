ecg5000:
  title: ECG5000
  url: https://www.timeseriesclassification.com/aeon-toolkit
  archive: ECG5000.zip
  checksums:
    ECG5000_TRAIN.txt: 0d96aff193311a6dc6111bf0dbd2f7d2313987fbf7a1da4a383d92563876057b
    ECG5000_TEST.txt: baf4ad57d28daa5e79050edd4185968181762bc83d45a757753015b4ba8ab295
  reader: ecgflow.data.datasets.cut_beats.read_ecg5000
  version: "1"
  licence: Not confirmed
  citation: ECG5000, from the UCR Time Series Classification Archive.

simulated-beats:
  title: Simulated beats of one patient
  reader: ecgflow.data.datasets.cut_beats.simulate_beats
  version: "1"
  licence: MIT
  redistributable: true
  simulated: true
  citation: Written by ecgflow's simulator. No person was recorded.
