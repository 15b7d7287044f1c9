"""Groups of tags that mean the same, from their spelling and their use."""
