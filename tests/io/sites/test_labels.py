import pytest

from tagwright.io.sites.base import LabelEvent
from tagwright.io.sites.labels import is_by_bot, is_workflow_label


@pytest.mark.parametrize(
    "label",
    [
        "wontfix",
        "Status: Won't Fix",
        "Reviewed/Duplicate",
        "good-first-issue",
        "Stale 💤",
        ":wave: help wanted",
    ],
)
def test_a_workflow_label_is_known_in_any_spelling(label):
    assert is_workflow_label(label)


@pytest.mark.parametrize(
    "label", ["bug", "stale cache", "duplicate-detection", "invalid/input", "🐛", "错误"]
)
def test_a_topic_is_no_workflow_label(label):
    assert not is_workflow_label(label)


def test_the_users_list_replaces_the_usual_one(monkeypatch):
    monkeypatch.setenv("TAGWRIGHT_WORKFLOW_LABELS", "needs *, triage/*, 🚧,")
    labels = ["Needs rebase", "triage/accepted", "🚧", "stale", "🐛", "needless", "triager"]
    assert list(filter(is_workflow_label, labels)) == labels[:3]
    monkeypatch.setenv("TAGWRIGHT_WORKFLOW_LABELS", "")
    assert not any(map(is_workflow_label, labels))


def test_a_bot_is_known_by_its_name_or_by_the_users_list(monkeypatch):
    monkeypatch.setenv("TAGWRIGHT_BOTS", "Triager, ci")
    actors = [
        "stale[bot]",
        "k8s-ci-robot",
        "DrahtBot",
        "renovate-bot",
        "bot_1",
        "triager",
        "abbot",
        "botanist",
        "talbot",
        "",
    ]
    events = [LabelEvent(id=1, post=1, time=0, tag="a", is_added=True, actor=actor) for actor in actors]
    assert [event.actor for event in events if is_by_bot(event)] == actors[:6]
