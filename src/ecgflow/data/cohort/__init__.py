"""A user's own recordings and sheet of patients, as a source."""
