"""Autoencoders that find abnormal beats, and the training and scoring of the monitor."""
