"""From posts to findings, surest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tagwright.core.dataset import Dataset
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import tag_key
from tagwright.engine.tagged import tagged_only
from tagwright.features.views import Plan, training_set
from tagwright.io.readers import ReadOptions, read_posts
from tagwright.methods.auto.auto import Auto
from tagwright.methods.auto.settings import AutoSettings
from tagwright.methods.fitting import check_fit
from tagwright.methods.label_noise.scrutiny import Verdicts, scrutinise
from tagwright.tools.audit import reasons
from tagwright.tools.audit.addresses import Addresses
from tagwright.tools.audit.findings_file import DOUBTFUL, MISSING, Finding

WORTH_A_LOOK = {DOUBTFUL: 0.3, MISSING: 0.5}
"""The least score of a finding that is listed unasked."""


@dataclass(frozen=True)
class Audit:
    posts: Posts
    """The untagged ones too."""
    tagged: int
    given: int
    """How many tags the posts have between them."""
    findings: list[Finding]

    def worth_a_look(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.score >= WORTH_A_LOOK[finding.kind]]


def audit_of(
    data: Sequence[Path], options: ReadOptions, every_tag: bool, include: list[str], runtime: Runtime
) -> Audit:
    settings = AutoSettings.parse({"include": ",".join(include)})
    with runtime.progress("Reading", None):
        posts = read_posts(data, options)
    rows = [row for row, tags in enumerate(posts.tag_lists()) if tags]
    dataset = _dataset_of(posts, rows, Auto.views_for(settings), runtime)
    check_fit(Auto, dataset, settings, runtime)
    scrutiny = scrutinise(dataset, settings, runtime)
    addresses, uses = Addresses(posts), dataset.tags.column_counts()

    def findings(kind: str, verdicts: Verdicts, least: float) -> Iterator[Finding]:
        for at in np.flatnonzero(verdicts.scores.astype(np.float64) >= least).tolist():
            row, tag, score = rows[verdicts.rows[at]], int(verdicts.tags[at]), float(verdicts.scores[at])
            facts = {name: float(column[at]) for name, column in verdicts.facts.items()}
            name = dataset.vocabulary.name(tag)
            if kind == MISSING:
                reason = reasons.why_missing(facts)
            else:
                name = next(own for own in posts.tag_lists()[row] if tag_key(own) == tag_key(name))
                doubted = score >= WORTH_A_LOOK[kind]
                reason = (
                    reasons.why_doubtful(facts, int(uses[tag]) - 1) if doubted else reasons.why_sound(facts)
                )
            yield Finding(row, addresses.of(row), addresses.heading(row), name, kind, score, reason)

    found = [
        *findings(DOUBTFUL, scrutiny.doubtful, 0 if every_tag else WORTH_A_LOOK[DOUBTFUL]),
        *findings(MISSING, scrutiny.missing, WORTH_A_LOOK[MISSING]),
    ]
    found.sort(key=lambda finding: -finding.score)
    return Audit(posts, len(rows), len(dataset.tags.indices), found)


def _dataset_of(posts: Posts, rows: list[int], views: tuple[str, ...], runtime: Runtime) -> Dataset:
    # Among ready features, untagged posts would stay, as they do for training.
    tagged = tagged_only(replace(posts, features=None), "the audit")
    if posts.features is not None:
        tagged = replace(tagged, features=posts.features.take(rows))
    return training_set(tagged, [], Plan(views), runtime)[1]
