"""Annif's REST API, version 1, so that its clients work unchanged.

Annif calls a model a project, a tag a subject, and a post a document.
"""
