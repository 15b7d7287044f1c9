"""Extreme classification with linear classifiers."""
