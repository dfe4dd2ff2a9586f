"""A saved model applied to a recording."""
