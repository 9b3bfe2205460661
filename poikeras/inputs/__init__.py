"""The kinds of column that a model of posts can read, each from its cells to its features."""
