"""Commands, and the steps that workflow rules call."""
