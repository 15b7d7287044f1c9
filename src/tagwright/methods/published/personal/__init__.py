"""Personalised tag recommenders, which read only the ids of a post's user and item."""
