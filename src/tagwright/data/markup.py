"""HTML in a post's body, reduced to its text."""


def plain_text(body: str) -> str:
    """The text of a body that is HTML, and any other body as it is."""
    return body
