"""The views of a post's picture, clip and sound."""
