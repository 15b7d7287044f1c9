"""Turns ML-JMF's weighted votes and its predictions into the probability that a tag is true.

The sign of the reconstruction would treat a missed tag and a wrong one as equally likely, but people miss far
more than they add. So the (item, tag) cells are fitted as a mixture of true and false ones. The share of true
cells, and the rate at which false ones get votes, are each a logistic function of the tag's popularity and of
its prediction from the item's other tags. That makes seven numbers in all, and none for a user or a tag.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from tagwright.arrays import Doubles

_START = np.array([0, 1, 1, -1.5, 1, 0, 1.4])
"""Three coefficients for being true, three for a false tag's votes, and the logit of a true tag's votes."""
_PENALTY = 0.5
"""It holds the fit near `_START` where the answers are too few to say more."""


class Cells(NamedTuple):
    """Some (item, tag) cells. Each field has a value for each cell."""

    votes: Doubles
    """The total weight of the answers that have the tag."""
    answers: Doubles
    """The total weight of the item's answers."""
    popularity: Doubles
    """The share of the answers to other items that have the tag."""
    predicted: Doubles
    """The share of this item's answers that its other tags predict."""


def calibrate(cells: Cells, counts: Doubles) -> Doubles:
    """Return the probability that each cell is true. `counts` says how many cells each stands for."""
    votes, answers, popularity, predicted = cells
    table = np.array([np.ones(len(votes)), logit(popularity), logit(predicted) - logit(popularity)])

    def log_joints(parameters: Doubles) -> tuple[Any, Any]:
        true, false_vote, true_vote = parameters[:3] @ table, parameters[3:6] @ table, parameters[6]
        return (
            log_expit(true) + votes * true_vote + answers * log_expit(-true_vote),
            log_expit(-true) + votes * false_vote + answers * log_expit(-false_vote),
        )

    def measure_loss(parameters: Doubles) -> tuple[float, Doubles]:
        if_true, if_false = log_joints(parameters)
        posterior, change = expit(if_true - if_false), parameters - _START
        gradient = np.hstack(
            [
                table @ (counts * (posterior - expit(parameters[:3] @ table))),
                table @ (counts * (1 - posterior) * (votes - answers * expit(parameters[3:6] @ table))),
                counts @ (posterior * (votes - answers * expit(parameters[6]))),
            ]
        )
        loss = _PENALTY * change @ change - counts @ np.logaddexp(if_true, if_false)
        return loss / len(votes), (2 * _PENALTY * change - gradient) / len(votes)

    if_true, if_false = log_joints(minimize(measure_loss, _START, jac=True, method="L-BFGS-B").x)
    probabilities: Doubles = expit(if_true - if_false)
    return probabilities
