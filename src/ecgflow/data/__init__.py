"""The catalog of sources, download, readers and the simulator."""
