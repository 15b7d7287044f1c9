"""Many users' answers, merged into the agreed tags of each item."""
