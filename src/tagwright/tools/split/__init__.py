"""Splitting a data set into files that another person can confirm."""
