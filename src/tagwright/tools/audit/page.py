"""A page on which to read the findings beside their posts, and to tick those that are right."""

from base64 import b64encode
from collections import Counter, defaultdict
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from tagwright.tools.audit.auditing import Audit
from tagwright.tools.audit.findings_file import COLUMNS, DOUBTFUL, Finding, csv_line
from tagwright.tools.report.page import load_template, page_kind, write_page

AUDIT_PAGE = page_kind("audit")

_MOST_POSTS = 1000
_OPENING = 500
_MOST_TEXT = 5000


class _Card(NamedTuple):
    address: str
    title: str
    opening: str
    rest: str
    tags: list[tuple[str, bool]]
    """Each with whether it is doubted."""
    findings: list[Finding]


def write_audit_page(path: Path, audit: Audit, data_names: list[str], overwrite: bool) -> None:
    findings = audit.worth_a_look()
    by_row = defaultdict(list)
    for finding in findings:
        by_row[finding.row].append(finding)
    script = files(__package__).joinpath("templates/audit.js").read_text("utf-8")
    page = load_template("audit.html", __package__)
    rendered = page.render(
        audit=audit,
        name=", ".join(data_names),
        counts=Counter(finding.kind for finding in findings),
        posts=len(by_row),
        cards=[_card(audit, row, by_row[row]) for row in list(by_row)[:_MOST_POSTS]],
        header=",".join(COLUMNS),
        csv_line=csv_line,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    write_page(path, rendered, AUDIT_PAGE, overwrite)


def _card(audit: Audit, row: int, findings: list[Finding]) -> _Card:
    title, text = (
        audit.posts.strings(field)[row].strip() if audit.posts.has(field) else ""
        for field in ("title", "text")
    )
    text = text[:_MOST_TEXT] + "…" * (len(text) > _MOST_TEXT)
    cut = len(text) if len(text) < 1.5 * _OPENING else max(text.rfind(" ", 0, _OPENING), _OPENING // 2)
    doubted = {finding.tag for finding in findings if finding.kind == DOUBTFUL}
    tags = [(tag, tag in doubted) for tag in audit.posts.tag_lists()[row]]
    heading = title if title or text else findings[0].heading
    return _Card(findings[0].address, heading, text[:cut], text[cut:].strip(), tags, findings)
