"""Turns posts into the features that methods learn from.

`base` defines the `View` protocol, and `views` runs all of a model's views. The views themselves are in
`text` (TF-IDF), `words` (counts and tokens), `ready` (features from a file), `encoders` and `media`.
"""
