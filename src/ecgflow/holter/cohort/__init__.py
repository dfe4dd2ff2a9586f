"""Many recordings in one call: from folders and sheets to `cohort.csv` and its page."""
