"""What the feedback log does to a model: new and edited tags, and votes on its scores."""
