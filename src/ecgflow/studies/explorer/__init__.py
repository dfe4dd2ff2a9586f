"""The topology explorer: pages of digits and of heartbeats."""
