"""Pretrained encoders, which turn posts and tags into vectors of one space."""
