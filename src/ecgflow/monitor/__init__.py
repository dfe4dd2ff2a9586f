"""Alerts from samples as they arrive: causal features, two networks, and rules."""
