"""Several methods on the same splits."""
