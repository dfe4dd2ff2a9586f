# Sets of short, labelled frames. The fields are described in config/README.md.
cardiology:
  title: iRhythm Cardiology test set
  url: https://irhythm.github.io/public_data
  version: "2017-05"
  checksums:
    CARDIOL_MAY_2017.zip: d142fa49f8be435a431741d5b9bba30a28a597ad5cec159bf9414ebaced384dd
  reader: ecgflow.data.datasets.cardiology.read
  licence: None stated; not to be redistributed
  citation: >-
    Hannun AY, Rajpurkar P, Haghpanahi M, et al. Cardiologist-level arrhythmia detection and
    classification in ambulatory electrocardiograms using a deep neural network.
    Nature Medicine 25:65-69, 2019.

chapman:
  title: Chapman-Shaoxing 12-lead ECG database
  url:
    - https://physionet-open.s3.amazonaws.com/ecg-arrhythmia/1.0.0
    - https://physionet.org/files/ecg-arrhythmia/1.0.0
  version: 1.0.0
  reader: ecgflow.data.datasets.twelve_lead.read_chapman
  licence: CC BY 4.0
  redistributable: true
  citation: &chapman >-
    Zheng J, Zhang J, Danioko S, Yao H, Guo H, Rakovski C. A 12-lead electrocardiogram database
    for arrhythmia research covering more than 10,000 patients. Scientific Data 7:48, 2020.
  sets:
    standard: ["WFDBRecords/01/01?/JS*", WFDBRecords/02/020/JS*]
    # Records 1 to 10,646. The later ones are from Ningbo, and have no dates.
    dated: ["*/JS0*", "*/JS10[0-5]*", "*/JS106[0-3]*", "*/JS1064[0-6]*"]
  exclude: {JS01052: its header is malformed at the publisher}

chapman-dates:
  title: Chapman-Shaoxing's Diagnostics.xlsx
  # The second refuses scripts, but mirrors made by hand have the file there.
  url: [https://ndownloader.figshare.com/files, https://figshare.com/ndownloader/files]
  version: "15653771"
  archive: "15653771"
  unpacker: ecgflow.data.datasets.twelve_lead.unpack_chapman_dates
  checksums:
    rhythms.csv: 4550f85188ebd81f9b1f6c0c9b968309265d212630ad617627b6ddc331b522a2
  reader: ecgflow.data.datasets.twelve_lead.read_chapman_dates
  licence: CC0
  redistributable: true
  citation: *chapman

ptb-xl:
  title: PTB-XL
  url:
    - https://physionet-open.s3.amazonaws.com/ptb-xl/1.0.1
    - https://physionet.org/files/ptb-xl/1.0.1
  version: 1.0.1
  reader: ecgflow.data.datasets.twelve_lead.read_ptb_xl
  tables: [ptbxl_database.csv, scp_statements.csv]
  grouper: ecgflow.data.datasets.ptb_xl_groups.patient_groups
  licence: CC BY 4.0
  redistributable: true
  citation: >-
    Wagner P, Strodthoff N, Bousseljot RD, et al. PTB-XL, a large publicly available
    electrocardiography dataset. Scientific Data 7:154, 2020.
  sets:
    standard: ["patients-[01]?", "patients-2[0-6]"]
    large: ["patients-[0-7]?"]

cpsc:
  title: CPSC 2018, from the PhysioNet Challenge 2021
  url:
    - https://physionet-open.s3.amazonaws.com/challenge-2021/1.0.3
    - https://physionet.org/files/challenge-2021/1.0.3
  version: 1.0.3
  reader: ecgflow.data.datasets.twelve_lead.read_cpsc
  licence: CC BY 4.0
  redistributable: true
  citation: >-
    Liu F, Liu C, Zhao L, et al. An open access database for evaluating the algorithms of
    electrocardiogram rhythm and morphology abnormality detection.
    J Med Imaging Health Inform 8(7):1368-1373, 2018.
  sets:
    cpsc-2018: [training/cpsc_2018/*/A*]

simulated-frames:
  title: Simulated frames of five rhythms
  version: "1"
  reader: ecgflow.data.datasets.simulated_frames.read
  licence: MIT
  redistributable: true
  simulated: true
  citation: Simulated by ecgflow. No person was recorded.
