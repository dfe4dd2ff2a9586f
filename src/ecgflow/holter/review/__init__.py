"""Review a labelled recording: groups of beats, edits, and the page that makes them."""
