"""Methods that map a post to a short dense vector, and predict its tags from there.

In the formulas, X is the (posts, features) matrix, Y is the (posts, tags) matrix, and ' is a transpose.
"""
