"""Alerts from samples as they arrive. `api.Monitor` wraps `AlertStream`, which runs these:

    features    conditioning, then detection, then beat_features and rhythm_features
    inference   the two networks give probabilities for each candidate beat and each second
    alerts      rules turn those into alerts

`augmentation` and `training` fit the networks on the same features, and `episodes` scores alerts.
"""
