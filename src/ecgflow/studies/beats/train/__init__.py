"""One trainer for each kind of method."""
