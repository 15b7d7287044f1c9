"""Reading posts and vocabularies, and writing results.

    file -> `registry` picks a `Reader` -> records -> `columns` parses their cells -> chunks of `Posts`

Start at `read` for that flow, and at `reader` to add a format. Nothing is imported here, because a single
suggestion needs `markup` and none of the readers.
"""
