# What the packaged model learns from, beside holter.yaml's sets and PTB-XL. A source with a reader
# has its validation and test people fixed there.
qtdb:
  title: QT Database
  url:
    - https://physionet-open.s3.amazonaws.com/qtdb/1.0.0
    - https://physionet.org/files/qtdb/1.0.0
  version: 1.0.0
  licence: ODC-By 1.0
  redistributable: true
  citation: >-
    Laguna P, Mark RG, Goldberger AL, Moody GB. A database for evaluation of algorithms for
    measurement of QT and other waveform intervals in the ECG. Computers in Cardiology 24:673-676,
    1997.
  same_patient: {sele0122: sele0121, sele0126: sele0124, sele0133: sele0129}
  sets:
    # No excerpt of mitdb or svdb. Those of nsrdb and ltdb, sel1 and four digits, never test beats.
    large: ["sel1????", sel301, sel306, sel310, "sele010[467]", "sele011[01246]", "sele012[12469]",
            "sele013[36]", sele0166, sele0170]
    validation: [sel306, "sele011[1246]"]
    test: [sel310, "sele012[12469]", "sele013[36]", sele0166, sele0170]
    # Cut from nsrdb.
    healthy: ["sel16???", sel17453]

challenge-2017:
  title: PhysioNet/CinC Challenge 2017
  url:
    - https://physionet-open.s3.amazonaws.com/challenge-2017/1.0.0
    - https://physionet.org/files/challenge-2017/1.0.0
  version: 1.0.0
  reader: ecgflow.data.datasets.challenges.read_handheld
  licence: ODC-By 1.0
  redistributable: true
  citation: >-
    Clifford GD, Liu C, Moody B, et al. AF classification from a short single lead ECG recording:
    the PhysioNet/Computing in Cardiology Challenge 2017. Computing in Cardiology 44, 2017.
  sets:
    labelled: [training2017.zip, REFERENCE-v3.csv]

challenge-2015:
  title: PhysioNet/CinC Challenge 2015
  url:
    - https://physionet-open.s3.amazonaws.com/challenge-2015/1.0.0
    - https://physionet.org/files/challenge-2015/1.0.0
  version: 1.0.0
  reader: ecgflow.data.datasets.challenges.read_alarms
  licence: ODC-By 1.0
  redistributable: true
  citation: >-
    Clifford GD, Silva I, Moody B, et al. The PhysioNet/Computing in Cardiology Challenge 2015:
    reducing false arrhythmia alarms in the ICU. Computing in Cardiology 42:273-276, 2015.
  sets:
    labelled: [training/ALARMS, "training/*.hea", "training/*.mat"]

ltafdb: &beat-times
  title: Long Term AF Database
  url:
    - https://physionet-open.s3.amazonaws.com/ltafdb/1.0.0
    - https://physionet.org/files/ltafdb/1.0.0
  version: 1.0.0
  reader: ecgflow.data.datasets.beat_times.read
  licence: ODC-By 1.0
  redistributable: true
  citation: >-
    Petrutiu S, Sahakian AV, Swiryn S. Abrupt changes in fibrillatory wave characteristics at the
    termination of paroxysmal atrial fibrillation in humans. Europace 9:466-470, 2007.
  sets:
    labels: ["*.hea", "*.atr"]

nsrdb-labels:
  <<: *beat-times
  title: MIT-BIH Normal Sinus Rhythm Database, without its signals
  url:
    - https://physionet-open.s3.amazonaws.com/nsrdb/1.0.0
    - https://physionet.org/files/nsrdb/1.0.0
  citation: ""

incartdb:
  <<: *beat-times
  title: St Petersburg INCART 12-lead Arrhythmia Database
  url:
    - https://physionet-open.s3.amazonaws.com/incartdb/1.0.0
    - https://physionet.org/files/incartdb/1.0.0
  citation: ""

afdb:
  <<: *beat-times
  title: MIT-BIH Atrial Fibrillation Database
  url:
    - https://physionet-open.s3.amazonaws.com/afdb/1.0.0
    - https://physionet.org/files/afdb/1.0.0
  reader: ecgflow.data.datasets.beat_times.read_afdb
  citation: >-
    Moody GB, Mark RG. A new method for detecting atrial fibrillation using R-R intervals.
    Computers in Cardiology 10:227-230, 1983.
  sets:
    labels: ["?????.hea", "?????.atr", "?????.qrs"]
