"""Methods that map posts and tags into a space of few dimensions, and predict there."""
