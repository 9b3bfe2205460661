"""The feature cache, which posts and authors share."""
