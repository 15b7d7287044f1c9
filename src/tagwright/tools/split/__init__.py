"""Split a data set into files that another person can reproduce. Start at `split.split_posts`."""
