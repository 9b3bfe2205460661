"""Scores, their intervals, and calibration. Posts and authors share them."""
