"""Networks and estimators, and how they are saved."""

ARRAY_OF = {
    "sublevel": "betti",
    "superlevel": "betti",
    "spectrum": "spectrum",
    "features": "features",
}
"""The cached array that a channel of the modular network reads beside the window. It is here so
that planning can know it without torch."""
