"""Presets, the feature cache, devices and the training run."""
