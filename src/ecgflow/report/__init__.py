"""The figure style and the report page."""
