"""Finding doubtful and missing tags, and correcting a copy of the data.

posts -> `detection` -> `findings` and `page` -> a reviewer -> `matching` -> `corrections` -> a copy
"""
