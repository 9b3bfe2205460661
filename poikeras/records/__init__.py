"""Sharded TFRecords of posts. docs/data.md describes the format."""
