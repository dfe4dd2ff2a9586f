"""Adapt a beat model to reviewed beats: `ecgflow finetune`."""
