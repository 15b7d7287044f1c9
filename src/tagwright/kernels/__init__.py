"""Numba functions on plain arrays. They know nothing of tags or files, and check no bounds."""
