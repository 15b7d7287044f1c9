"""Merge several users' answers into the agreed tags of each item. Start at `agreement.find_consensus`."""
