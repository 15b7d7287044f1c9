"""Live sites whose posts are read and tagged through an API. Start at `base`."""
