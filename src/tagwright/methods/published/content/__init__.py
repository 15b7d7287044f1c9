"""Tag recommenders that are built on the counts of words in posts."""
