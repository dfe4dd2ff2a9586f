"""One run for each page."""
