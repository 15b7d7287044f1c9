"""Posts, tags and rankings as columns, and the files that they come from."""
