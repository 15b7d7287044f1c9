"""Forests that partition the training posts. A query gets the tags of the posts in the leaves it reaches."""
