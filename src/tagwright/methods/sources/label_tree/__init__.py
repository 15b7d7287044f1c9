"""Extreme classifiers: sparse features in, a few of very many tags out."""
