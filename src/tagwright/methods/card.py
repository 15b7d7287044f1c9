"""What the manual says of a method."""

from typing import NamedTuple


class Card(NamedTuple):
    """Markdown, in whole sentences but for `paper`."""

    choose: str
    """When it is the right choice, and when it is not."""
    paper: str = ""
    """Authors, year and title. Empty for a method of our own."""
    departures: tuple[str, ...] = ()
    """Where it differs from the paper, or fills a gap in what we know of it."""
