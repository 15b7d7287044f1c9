"""Doubtful and missing tags: finding them, showing them to a reviewer, and correcting a copy of the data."""
