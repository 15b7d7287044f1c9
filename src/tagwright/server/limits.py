"""What one request may ask for. docs/service.md states the same figures."""

BODY_BYTES = 5_000_000
UPLOAD_BYTES = 100_000_000
"""Of a form with files."""
TEXT_CHARACTERS = 1_000_000
TITLE_CHARACTERS = 10_000
NAME_CHARACTERS = 500
"""Of a tag, a user, an id and the like."""
POST_TAGS = 200
"""In `known`, `accepted` or `rejected`."""
LISTED_TAGS = 10_000
"""In `only` or `exclude`."""
K = 1_000
BATCH_POSTS = 1_000
BATCH_HITS = 100_000
"""Posts times k."""
EXPLAINED_HITS = 25
"""Posts times k, with `explain`, which costs about a hundred suggestions."""
EXPLAINED_CHARACTERS = 50_000
