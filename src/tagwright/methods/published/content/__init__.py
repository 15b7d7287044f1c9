"""Methods that compare what a post says with other posts, or with the tags themselves."""
