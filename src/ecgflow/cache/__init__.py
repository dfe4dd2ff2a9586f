"""Per-patient caches of beats and frames."""
