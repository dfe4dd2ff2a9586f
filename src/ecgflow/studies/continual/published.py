"""The CLOPS paper's figures (Kiyasseh, Zhu and Clifton, Nature Communications 2021, Table 1).

They are validation scores. Its GEM failed in two scenarios, and its `joint` is 12-way in `class`.
"""

METRICS = ("average_auc", "bwt", "bwt_t", "bwt_lambda")
TABLE: dict[str, dict[str, tuple[float, ...]]] = {
    "class": {
        "joint": (0.701,),
        "finetune": (0.770, 0.037, -0.076, -0.176),
        "gem": (0.544, -0.024, -0.046, -0.175),
        "mir": (0.753, 0.009, 0.001, -0.046),
        "clops": (0.796, 0.053, 0.018, 0.008),
    },
    "time": {
        "joint": (0.971,),
        "finetune": (0.824, -0.020, -0.007, 0.010),
        "mir": (0.856, -0.007, -0.003, 0.001),
        "clops": (0.834, -0.018, -0.007, 0.007),
    },
    "domain": {
        "joint": (0.730,),
        "finetune": (0.687, -0.041, -0.047, -0.070),
        "gem": (0.502, -0.025, 0.004, -0.046),
        "mir": (0.716, -0.022, -0.013, -0.019),
        "clops": (0.731, -0.011, -0.020, -0.019),
    },
    "institute": {
        "joint": (0.825,),
        "finetune": (0.589, -0.203, -0.097, -0.087),
        "mir": (0.631, -0.140, -0.018, -0.036),
        "clops": (0.664, -0.110, -0.063, -0.049),
    },
}
SOURCES = {
    "class": {"cardiology"},
    "time": {"chapman", "chapman-dates"},
    "domain": {"cpsc"},
    "institute": {"chapman", "cpsc", "ptb-xl"},
}
"""What the paper's scenarios are made of."""
