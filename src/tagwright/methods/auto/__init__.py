"""The default method: other methods propose tags, and a ranker weighs their evidence."""
