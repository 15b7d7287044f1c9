"""Annif's REST API, version 1, so that its clients work unchanged. A model is a project."""
