"""Methods on one vector for what a post shows, and one for how it sounds."""
