"""Copies of a data file that differ from it in some posts' tags, and in nothing else if its format allows."""

from tagwright.tools.audit.copies.copiers import copier_for

__all__ = ["copier_for"]
