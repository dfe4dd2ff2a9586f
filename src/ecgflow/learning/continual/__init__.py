"""Learning tasks one after another, with only a buffer of the earlier ones."""
