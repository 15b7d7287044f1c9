import csv
import json
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tagwright.methods.label_noise.detection import LabelErrors, ScoredTags

MARKUP = '</script><img src=x onerror="document.title=1">'


def read_rows(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.fixture
def posts(examples):
    """The second post has the wrong tag `Coffee`, and the third lacks `sourdough`. The first is untagged."""
    first, second, *rest = map(json.loads, (examples / "cooking.jsonl").read_text().splitlines())
    first["tags"].append("Coffee")
    del second["id"]
    return [{"id": "0", "text": "untagged"}, first, second | {"tags": ["storage"]}, *rest]


@pytest.fixture
def fake_detector(monkeypatch):
    """Replace the noise detector with one that finds exactly the two planted errors."""

    def find_label_errors(dataset, settings, runtime):
        find, tags = dataset.vocabulary.find, dataset.tags.indices
        rows = np.repeat(np.arange(len(dataset)), dataset.tags.lengths())
        scores = np.where((rows == 0) & (tags == find("coffee")), 0.7, 0.01)
        absent = np.array([find("sourdough"), find("coffee")])
        missing = ScoredTags(np.array([1, 1]), absent, np.array([0.9, 0.1]), {})
        return LabelErrors(ScoredTags(rows, tags, scores, {}), missing, 0.01)

    monkeypatch.setattr("tagwright.tools.audit.detection.find_label_errors", find_label_errors)


def test_a_planted_tag_is_among_the_most_doubtful(cli, jsonl, posts):
    posts[1]["tags"].remove("Coffee")  # That post shares a rare word with one about coffee.
    posts[6]["tags"].append("Coffee")
    outcome = cli("audit", jsonl(posts), "--all", "--threads", 1)
    doubtful = [(row["id"], row["tag"]) for row in read_rows(outcome.out) if row["finding"] == "doubtful"]
    assert len(doubtful) == sum(len(post.get("tags", ())) for post in posts)
    assert ("6", "Coffee") in doubtful[:10]


@pytest.mark.usefixtures("fake_detector")
def test_findings_are_written_surest_first_and_applied(cli, jsonl, posts, tmp_path):
    data, findings, copy = jsonl(posts), tmp_path / "findings.csv", tmp_path / "copy.jsonl"
    assert "1 of 81 posts without tags" in cli("audit", data, "-o", findings).err
    assert findings.read_text().startswith("id,tag,finding,score,reason\n")
    assert [tuple(row.values())[:4] for row in read_rows(findings.read_text())] == [
        ("post 3", "sourdough", "missing", "0.9"),
        ("1", "Coffee", "doubtful", "0.7"),
    ]
    assert "removed: 1; added: 1" in cli("audit", data, "--apply", findings, "-o", copy).err
    posts[1]["tags"].remove("Coffee")
    posts[2]["tags"].append("sourdough")
    assert copy.read_text() == jsonl(posts, "wanted.jsonl").read_text()
    again = cli("audit", copy, "--apply", findings, "-o", tmp_path / "again.jsonl")
    assert "2 of 2 rows do not fit" in again.refusal()


@pytest.mark.usefixtures("fake_detector")
def test_the_read_rows_right_tags_are_not_applied_in_silence(cli, jsonl, posts, tmp_path):
    data, findings = jsonl(posts), tmp_path / "findings.csv"
    applying = ("audit", data, "--apply", findings, "-o", tmp_path / "copy.jsonl")
    cli("audit", data, "--all", "-o", findings)
    assert "a file from --all" in cli(*applying).refusal()
    findings.write_text("".join(findings.read_text().splitlines(keepends=True)[:6]))
    assert "the audit took them to be right: 3" in cli(*applying).err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-o posts.jsonl", "would overwrite"),
        ("--report posts.jsonl", "would overwrite"),
        ("-o f.xlsx", "must end in .csv"),
        ("-o absent/f.csv", "no folder"),
        ("-o g.csv --report g.csv", "both name"),
        ("--apply f.csv", "name it with -o"),
        ("--apply f.csv -o posts.jsonl", "would overwrite"),
        ("--apply f.csv -o f.csv", "would overwrite"),
        ("--apply f.csv -o copy.csv", "is .jsonl"),
        ("--apply f.csv -o copy.jsonl --all", "leave them out"),
        ("", "20 tagged posts or more"),
    ],
)
def test_a_mistake_is_one_line(cli, jsonl, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    jsonl([{"id": "1", "text": "flat loaf", "tags": ["bread"]}])
    (tmp_path / "f.csv").write_text("id,tag,finding\n1,bread,doubtful\n")
    assert words in cli("audit", "posts.jsonl", *arguments.split()).refusal()


@pytest.mark.usefixtures("fake_detector")
def test_the_page_shows_posts_as_text_and_leaves_deciding_to_review(cli, jsonl, posts, tmp_path):
    if not (path := next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)):
        pytest.skip("Chromium is not on the PATH")
    posts[1]["title"] = MARKUP
    cli("audit", jsonl(posts), "--report", tmp_path / "page.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=path).new_page()
        page.goto((tmp_path / "page.html").as_uri())
        shown = page.locator("article", has_text="Remove")
        assert all(part in shown.inner_text() for part in (MARKUP, posts[1]["text"], "rising", "Remove"))
        assert "tagwright review" in page.inner_text("main")
        assert not page.locator("input, button").count()


def test_ready_features_are_audited_without_their_untagged_posts(cli, tmp_path):
    lines = [" 0:1", *(f"{at % 3} {at % 3}:1 {3 + at}:1" for at in range(30))]
    (tmp_path / "posts.txt").write_text("\n".join(["31 33 3", *lines]))
    outcome = cli("audit", tmp_path / "posts.txt", "--all", "--threads", 1)
    assert "1 of 31 posts without tags" in outcome.err
    given = {row["id"]: row for row in read_rows(outcome.out) if row["finding"] == "doubtful"}
    assert (len(given), given["post 3"]["tag"]) == (30, "1")
    assert given["post 3"]["reason"].endswith('Post: "features [1, 4]"')


def test_the_output_is_refused_before_the_data_is_read(cli, tmp_path):
    assert "must end in .csv" in cli("audit", "absent.jsonl", "-o", tmp_path / "f.xlsx").refusal()


@pytest.mark.usefixtures("fake_detector")
def test_a_review_is_replaced_only_on_request(cli, jsonl, posts, tmp_path):
    findings = tmp_path / "findings.csv"
    findings.write_text("reviewed")
    command = ("audit", jsonl(posts), "-o", findings)
    assert "--overwrite" in cli(*command).refusal()
    assert findings.read_text() == "reviewed"
    assert cli(*command, "--overwrite").status == 0
    assert findings.read_text().startswith("id,tag")
