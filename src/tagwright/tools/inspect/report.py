"""A whole inspection, as plain values for JSON."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tagwright.core.vocabulary import Vocabulary
from tagwright.io.readers import ReadOptions, read_posts_with_accounts, read_vocabulary
from tagwright.tools.counts import counts_of
from tagwright.tools.inspect.measures import coverage_of, measures_of
from tagwright.tools.inspect.post_findings import Files, leak_findings, missing_files, repeat_findings
from tagwright.tools.inspect.tag_findings import tag_findings, unseen_tags


def inspection_of(
    paths: Sequence[Path],
    reading: ReadOptions,
    test: Path | None = None,
    listed: Sequence[Path] | None = None,
) -> dict[str, Any]:
    """Bad rows among the posts are listed, not refused. `listed` are vocabulary files."""
    entries = read_vocabulary(listed, reading) if listed else []
    reading = replace(reading, skip_bad_rows=True)
    files = Files(*read_posts_with_accounts(paths, reading))
    tested = Files(*read_posts_with_accounts(test, reading)) if test else None
    posts = files.posts
    vocabulary = Vocabulary.build(posts.tag_lists(), entries)
    tags = vocabulary.encode(posts.tag_lists())
    findings = [missing_files(files), *repeat_findings(files), *tag_findings(posts, vocabulary, tags)]
    if tested:
        findings = [*leak_findings(files, tested), unseen_tags(tested.posts, vocabulary, tags), *findings]
    return {
        "files": list(map(asdict, files.accounts)),
        **measures_of(posts, vocabulary, tags),
        "vocabulary": coverage_of(vocabulary, tags) if listed else None,
        "test": {"files": list(map(asdict, tested.accounts)), **counts_of(tested.posts)} if tested else None,
        "warnings": [asdict(finding) for finding in findings if finding.count],
    }
