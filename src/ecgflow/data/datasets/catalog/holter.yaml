# One entry a database. The fields are described under `data.catalog.NAME` in config/README.md.
mitdb:
  title: MIT-BIH Arrhythmia Database
  url:
    - https://physionet-open.s3.amazonaws.com/mitdb/1.0.0
    - https://physionet.org/files/mitdb/1.0.0
  version: 1.0.0
  licence: ODC-By 1.0
  redistributable: true
  citation: >-
    Moody GB, Mark RG. The impact of the MIT-BIH Arrhythmia Database.
    IEEE Eng in Med and Biol 20(3):45-50, 2001.
  same_patient: {202: 201}
  sets:
    ds1: [101, 106, 108, 109, 112, 114, 115, 116, 118, 119, 122,
          124, 201, 203, 205, 207, 208, 209, 215, 220, 223, 230]
    # All that holds no DS2 patient: DS1 without 201, and the four paced records.
    extended: [101, 106, 108, 109, 112, 114, 115, 116, 118, 119, 122, 124, 203,
               205, 207, 208, 209, 215, 220, 223, 230, 102, 104, 107, 217]
    validation: [114, 124, 220, 223]
    ds2: [100, 103, 105, 111, 113, 117, 121, 123, 200, 202, 210,
          212, 213, 214, 219, 221, 222, 228, 231, 232, 233, 234]
    # Of DS2, those labelled as normal sinus rhythm throughout, with one kind of conduction.
    sinus: [100, 103, 105, 111, 113, 117, 121, 123]
    # Bundle-branch block or pre-excitation comes and goes.
    conduction-ds1: [207, 230]
    conduction-ds2: [212, 231]

svdb:
  title: MIT-BIH Supraventricular Arrhythmia Database
  url:
    - https://physionet-open.s3.amazonaws.com/svdb/1.0.0
    - https://physionet.org/files/svdb/1.0.0
  version: 1.0.0
  licence: ODC-By 1.0
  redistributable: true
  citation: >-
    Greenwald SD. Improved detection and classification of arrhythmias in noise-corrupted
    electrocardiograms using contextual information. Ph.D. thesis, Harvard-MIT Division of
    Health Sciences and Technology, 1990.
  sets:
    standard: [800, 801, 803, 804, 805, 807, 808, 809, 811, 812, 820, 822, 823, 824, 826, 827, 828,
               840, 841, 842, 844, 845, 846, 848, 849, 850, 852, 853, 854, 856, 857, 858, 860, 861,
               862, 864, 865, 866, 868, 869, 870, 872, 873, 874, 876, 877, 878, 880, 881, 882, 884,
               885, 886, 888, 889, 890, 892, 893, 894]
    # Every fifth record of `standard`.
    test: [805, 812, 826, 842, 849, 856, 862, 869, 876, 882, 889]
    # Every sixth record of `training`.
    validation: [808, 824, 845, 854, 865, 874, 885, 894]
    training: [800, 801, 803, 804, 807, 808, 809, 811, 820, 822, 823, 824, 827, 828, 840, 841,
               844, 845, 846, 848, 850, 852, 853, 854, 857, 858, 860, 861, 864, 865, 866, 868,
               870, 872, 873, 874, 877, 878, 880, 881, 884, 885, 886, 888, 890, 892, 893, 894]

vfdb:
  title: MIT-BIH Malignant Ventricular Ectopy Database
  url:
    - https://physionet-open.s3.amazonaws.com/vfdb/1.0.0
    - https://physionet.org/files/vfdb/1.0.0
  version: 1.0.0
  licence: ODC-By 1.0
  redistributable: true
  citation: >-
    Greenwald SD. Development and analysis of a ventricular fibrillation detector. M.S. thesis,
    MIT Dept. of Electrical Engineering and Computer Science, 1986.
  beat_labels: false
  sets:
    standard: [418, 420, 421, 423, 424, 426, 427, 429, 430, 605, 607, 610, 611, 614, 615]
    training: [418, 420, 423, 424, 427, 429, 605, 607, 611, 614]
    test: [421, 426, 430, 610, 615]

nsrdb:
  title: MIT-BIH Normal Sinus Rhythm Database
  url:
    - https://physionet-open.s3.amazonaws.com/nsrdb/1.0.0
    - https://physionet.org/files/nsrdb/1.0.0
  version: 1.0.0
  licence: ODC-By 1.0
  redistributable: true
  citation: ""  # PhysioNet's own is added to all of its sources.

ltdb:
  title: MIT-BIH Long-Term ECG Database
  url:
    - https://physionet-open.s3.amazonaws.com/ltdb/1.0.0
    - https://physionet.org/files/ltdb/1.0.0
  version: 1.0.0
  licence: ODC-By 1.0
  redistributable: true
  citation: ""

simulated:
  title: Simulated cohort
  version: "1"
  licence: MIT
  redistributable: true
  simulated: true
  citation: Written by ecgflow's simulator. No person was recorded.
  sets:
    ds1: ["*[02468]"]
    ds2: ["*[13579]"]
