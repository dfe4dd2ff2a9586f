"""The catalog of public databases, and the readers of those that are no WFDB records."""
