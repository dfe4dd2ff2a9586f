"""Persistence of one-dimensional signals: arrays in, arrays out.

The scikit-learn forms are in `ecgflow.topology.transformers`.
"""

from ecgflow.topology.betti import betti_curves
from ecgflow.topology.persistence import barcodes, landscapes, silhouettes

__all__ = ["barcodes", "betti_curves", "landscapes", "silhouettes"]
