"""Alerts from samples as they arrive. `api.Monitor` wraps `AlertStream`, which runs these:

    features    interference and conditioning; detection; beat_features, rhythm_features and quality
    inference   the two networks give probabilities for each candidate beat and each second
    rules       turn those into the episodes of `alerts`, with `runs`, `atrial`, `unusual_shape`

`augmentation`, `artefacts` and `training` fit the networks on the same features. `episodes` and
`alarms` score alerts.
"""
