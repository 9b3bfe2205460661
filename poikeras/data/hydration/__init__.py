"""From a file of tweet ids to a table of posts with their photos."""
