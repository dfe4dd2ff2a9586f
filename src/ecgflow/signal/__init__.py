"""Filters, beat windows and measurements: arrays in, arrays out."""
