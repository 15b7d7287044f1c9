"""The views of a post that methods learn from."""
