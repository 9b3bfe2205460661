"""The task `poi`: a label for each post."""
