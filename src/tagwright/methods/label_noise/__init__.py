"""Learning despite wrong tags, and finding them."""
