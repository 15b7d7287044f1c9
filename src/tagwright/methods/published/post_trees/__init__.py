"""Trees over posts: a post goes down each tree, and gets the tags of the posts that end where it does."""
