"""A recording to labelled beats: the packaged model, its tables and its page."""
