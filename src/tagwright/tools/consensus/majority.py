"""`majority`: a tag is agreed if over half of the item's answers have it."""

from tagwright.tools.consensus.ballots import Ballots, Verdict, ratio


def majority(ballots: Ballots) -> Verdict:
    """A user's reliability is the F1 of their answers against the result."""
    shares = ballots.shares()
    hits, given, agreed = ballots.overlap(shares > 0.5)
    return Verdict(shares, ratio(2 * hits, given + agreed, 1.0))
