"""Metrics, resampling of patients, paired differences and the score table."""
