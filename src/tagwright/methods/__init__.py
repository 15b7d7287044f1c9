"""The algorithms that suggest tags, each behind the `Method` protocol in `base.py`.

`auto/` is the default method, which ranks the candidates that the methods in `sources/` propose.
`published/` holds methods from the literature, and `label_noise/` finds wrong and missing tags.
"""
