"""The jobs around a model: preparing data, comparing and tuning methods, and cleaning up tags."""
