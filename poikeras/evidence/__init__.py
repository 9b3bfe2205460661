"""Paths from the features to the scores, around the fusion, and the mixer that weighs them."""
