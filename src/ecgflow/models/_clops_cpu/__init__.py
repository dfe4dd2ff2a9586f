"""The CPU backend of `ClopsNetwork`, tested against its torch layers."""
