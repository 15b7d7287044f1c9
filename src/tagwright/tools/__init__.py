"""Studies of data sets and of models, for people to read."""
