"""Score a model against the labels beside recordings: `ecgflow evaluate`."""
