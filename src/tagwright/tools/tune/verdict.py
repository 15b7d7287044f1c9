"""What a search found, in words and as plain data."""

from typing import Any

from tagwright.tools.tune.search import Search, Trial

_FEWEST_TO_TELL = 30
"""With fewer posts, a bootstrap interval is too narrow to be believed."""


def trial_line(search: Search, trial: Trial) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in trial.changes.items()) or "the defaults"
    if trial.failure:
        outcome = f"{trial.failure.status}: {trial.failure.problem}"
    else:
        outcome = f"{search.metric} {trial.value:.2%} in {trial.seconds:.1f} s"
    return f"Trial {len(search.trials)} ({settings}): {outcome}."


def verdict(search: Search, best: Trial) -> list[str]:
    defaults, finished = search.trials[0], sum(not trial.failure for trial in search.trials)
    apart = int(search.apart.sum())
    scored = f"{search.metric} {best.value:.2%} on {len(search.apart) - apart:,} held-out posts"
    if finished == 1 and best is defaults:
        return [f"Only the defaults were tried to the end: {scored}. A search needs more time or trials."]
    if best is defaults:
        return [f"The defaults were the best of {finished:,} trials: {scored}."]
    if not (gain := search.gain()):
        return [
            f"The best of {finished:,} trials had {scored}, which flatters it. The defaults did not finish."
        ]
    if apart < _FEWEST_TO_TELL:
        advice = "Those are too few posts to tell"
    elif gain.is_clear:
        advice = "The gain holds" if gain.low > 0 else "So the defaults are better"
    else:
        advice = "That could be chance, so the defaults may be as good"
    return [
        f"The best of {finished:,} trials had {scored}, and the defaults {defaults.value:.2%}. "
        "It was chosen on those posts, which flatters it.",
        f"On {apart:,} others it gained {gain.in_points()} points, with a 95% interval. {advice}.",
    ]


def as_json(search: Search, best: Trial) -> dict[str, Any]:
    gain = search.gain()
    return {
        "method": search.space.method.name,
        "settings": {**search.space.fixed, **best.changes},
        "metric": str(search.metric),
        "best": best.value,
        "defaults": search.trials[0].value,
        "gain": gain._asdict() if gain else None,
        "trials": [
            {
                "settings": trial.changes,
                "value": trial.value,
                "seconds": trial.seconds,
                "status": trial.failure.status if trial.failure else "ok",
                "problem": trial.failure.problem if trial.failure else None,
            }
            for trial in search.trials
        ],
    }


def why_none_finished(search: Search, budget: float) -> str:
    failure = search.trials[0].failure if search.trials else None
    if failure and failure.status != "timeout":
        return f"no trial finished; with the defaults: {failure.problem}"
    return f"no trial finished within {budget:g} s; give a larger --budget, or fewer posts"
