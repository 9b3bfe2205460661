"""Pretrained encoders: their layers, and a loader for each family."""
