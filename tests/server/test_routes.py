import asyncio
import json

import pytest

import tagwright
from tagwright.server import schemas
from tagwright.storage.feedback_log import FeedbackLog

LOAF = {"title": "Flat sourdough", "text": "My loaf will not rise"}
SECRET = "xyzzy"


def tags(result):
    return [hit["tag"] for hit in result["tags"]]


def test_suggest_returns_what_the_library_does(client, model):
    result = client.post("/suggest", json=LOAF | {"id": 17, "k": 3, "unknown": [1]}).json()
    hits = [{"tag": tag, "score": score} for tag, score in tagwright.load(model).suggest(**LOAF, k=3)]
    assert result == {"id": "17", "tags": hits}
    assert len(hits) == 3


def test_options_reach_the_tagger(client):
    def ask(**options):
        return client.post("/suggest", json=LOAF | options).json()

    first, second, *_ = ask()["tags"]
    assert tags(ask(threshold=second["score"])) == [first["tag"], second["tag"]]
    assert tags(ask(exclude=[first["tag"]]))[0] == second["tag"]
    assert first["tag"] not in tags(ask(known=[first["tag"]]))
    assert sorted(tags(ask(only=["bread", "storage"]))) == ["bread", "storage"]
    assert ask(explain=True, k=1)["tags"][0]["explanation"]["words"]


def test_a_batch_gives_what_its_posts_give_alone(client):
    posts = [LOAF | {"id": "a"}, {}, {"text": "<p>old chicken</p>", "user": 7, "time": "2024-01-31"}]
    results = client.post("/suggest-batch", json={"posts": posts, "k": 2}).json()["results"]
    assert results == [client.post("/suggest", json=post | {"k": 2}).json() for post in posts]
    assert client.post("/suggest-batch", json={"posts": []}).json() == {"results": []}


def test_complete_lists_matching_tags(client):
    assert tags(client.get("/complete?q=sourd").json()) == ["sourdough"]
    assert len(client.get("/complete?q=&k=3").json()["tags"]) == 3


def test_a_new_tag_is_suggested_at_once_and_after_a_restart(connect):
    client = connect()
    for text in ("my kombucha scoby is mouldy", "feeding a kombucha scoby", "kombucha scoby sank in the tea"):
        assert client.post("/feedback", json={"text": text, "accepted": ["kombucha"]}).json()["recorded"]
    for each in (client, connect()):
        assert "kombucha" in tags(each.post("/suggest", json={"text": "is my scoby dead?"}).json())
        assert tags(each.get("/complete?q=komb").json()) == ["kombucha"]


def test_a_retry_counts_once(client):
    row, key = LOAF | {"accepted": ["bread", "rye"], "rejected": ["cake"]}, {"Idempotency-Key": "a"}
    replies = [client.post("/feedback", json=row, headers=key).json() for _ in range(2)]
    assert replies == [{"recorded": True}, {"recorded": False}]


def test_the_model_parameter_chooses_the_model(connect, model, other_model, problem):
    client = connect(model, other_model)
    assert "sourdough" in tags(client.post("/suggest", json=LOAF).json())
    assert tags(client.post("/suggest?model=german", json=LOAF).json())[0] == "Brot"
    assert "cooking, german" in problem(client.post("/suggest?model=french", json=LOAF), 404)
    assert [each["name"] for each in client.get("/health").json()["models"]] == ["cooking", "german"]


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("/suggest", {"k": 0}, "k:"),
        ("/suggest", {"k": schemas.MAX_K + 1}, "k:"),
        ("/suggest", {"k": SECRET}, "k:"),
        ("/suggest", {"threshold": float("nan")}, "threshold:"),
        ("/suggest", {"threshold": 0.1, "precision": 0.5}, "one or the other"),
        ("/suggest", {"text": SECRET + " " * schemas.MAX_TEXT_CHARACTERS}, "text:"),
        ("/suggest", {"user": [SECRET]}, "user:"),
        ("/suggest", {"known": [SECRET] * (schemas.MAX_POST_TAGS + 1)}, "known:"),
        ("/suggest", {"image": f"/{SECRET}.png"}, "no path or URL"),
        ("/suggest", {"explain": True, "k": schemas.MAX_EXPLAINED_HITS + 1}, "with explain"),
        ("/suggest", {"explain": True, "text": SECRET * schemas.MAX_EXPLAINED_CHARACTERS}, "explain takes"),
        ("/suggest", [SECRET], "the body:"),
        ("/suggest-batch", {"posts": [{"text": SECRET}] * (schemas.MAX_BATCH_POSTS + 1)}, "posts:"),
        ("/suggest-batch", {"posts": [{}] * schemas.MAX_BATCH_POSTS, "k": schemas.MAX_K}, "posts times k"),
        ("/suggest-batch", {"posts": [{}, {"title": 3}]}, "posts.1.title:"),
        ("/feedback", {"text": SECRET}, "nothing to learn"),
        ("/feedback", {"accepted": SECRET}, "accepted:"),
        ("/suggest", {"body": SECRET}, "'body' is not known here; did you mean 'text'?"),
        ("/suggest", {"title": "a", "Text": SECRET}, "did you mean 'text'?"),
        (
            "/suggest",
            {"text": "a", "treshold": 0.5},
            "'treshold' is not known here; did you mean 'threshold'?",
        ),
        ("/suggest", {"text": "a", "model": SECRET}, "?model=NAME"),
        ("/suggest", {"question": SECRET, "k": 3}, "'question' is not known here; a post needs one of"),
        ("/suggest", {"\ud800" + " " * 99 + SECRET: 1}, "is not known"),
        ("/suggest-batch", {"posts": [{}, {"id": 1, "body": SECRET}]}, "posts.1: the key 'body'"),
        ("/suggest-batch", {"posts": [{"text": "a", "k": 3}]}, "for the whole batch"),
        ("/suggest-batch", {"posts": [{"text": "a", "language": "de"}]}, "own language is 'lang'"),
        ("/suggest-batch", {"post": []}, "did you mean 'posts'?"),
        ("/suggest-batch", {"posts": [], "user": SECRET}, "'user' is not known here; a batch takes"),
        ("/feedback", {"body": SECRET, "accepted": ["a"]}, "did you mean 'text'?"),
        ("/feedback", {"text": "a", "tags": [SECRET], "rejected": ["b"]}, "did you mean 'accepted'?"),
        ("/feedback", {"text": "a", "accepted": ["a"], "key": SECRET}, "Idempotency-Key"),
    ],
)
def test_a_refusal_names_the_place_and_does_not_echo(client, problem, path, body, named):
    reply = client.post(path, content=json.dumps(body), headers={"Content-Type": "application/json"})
    assert named in problem(reply, 422)
    assert SECRET not in reply.text


def test_a_sites_own_keys_are_ignored(client):
    row = LOAF | {"tags": ["bread"], "views": 3, "uid": "a7", "description": "Eggs", "image": None}
    alone = client.post("/suggest", json=LOAF).json()
    assert client.post("/suggest", json=row).json() == alone
    assert client.post("/suggest-batch", json={"posts": [row]}).json() == {"results": [alone]}
    assert client.post("/feedback", json=row | {"accepted": ["rye"]}).json() == {"recorded": True}


@pytest.mark.parametrize("path", ["/suggest", "/suggest-batch", "/feedback"])
def test_unreadable_bodies_are_refused(client, problem, path):
    def send(content, kind="application/json"):
        return client.post(path, content=content, headers={"Content-Type": kind})

    assert "not JSON" in problem(send('{"text": '), 400)
    assert problem(send(b'{"text": "\xff"}'), 400)
    assert problem(send("[" * 100_000), 400)
    assert problem(send("[]"), 422) == "the body: send a JSON object"
    assert "Content-Type" in problem(send('{"text": "loaf"}', "text/plain"), 415)
    large = b" " * (schemas.MAX_BODY_BYTES + 1)
    assert "5,000,000 bytes" in problem(send(large), 413)
    assert "5,000,000 bytes" in problem(send(iter([large])), 413)  # With no length declared.


@pytest.mark.parametrize("kind", ["Application/JSON; charset=utf-8", "application/vnd.site+json"])
def test_any_json_content_type_is_accepted(client, kind):
    reply = client.post("/suggest", content=json.dumps(LOAF), headers={"Content-Type": kind})
    assert "sourdough" in tags(reply.json())


def test_unknown_routes_and_verbs_get_problem_replies(client, problem):
    assert problem(client.get("/nowhere"), 404)
    assert problem(client.get("/suggest"), 405)


@pytest.mark.parametrize(("path", "call"), [("/suggest", "suggest"), ("/feedback", "learn")])
def test_a_bug_is_logged_without_its_message(client, problem, monkeypatch, caplog, path, call):
    monkeypatch.setattr(tagwright.Tagger, call, lambda *_, **__: {}[SECRET])
    reply = client.post(path, json={"text": SECRET, "accepted": ["bread"]})
    assert problem(reply, 500)
    assert reply.headers["x-content-type-options"] == "nosniff"
    assert f"KeyError in {path}" in caplog.text
    assert SECRET not in caplog.text


@pytest.mark.parametrize(
    ("options", "settings", "is_slow"),
    [
        ({}, {}, False),
        ({}, {"encoder": "some/encoder", "static": True}, False),
        ({}, {"encoder": "some/encoder"}, True),
        ({"explain": True}, {}, True),
        ({"text": "loaf " * 3000}, {}, True),
    ],
)
def test_only_quick_requests_run_on_the_event_loop(connect, monkeypatch, options, settings, is_slow):
    info, are_on_loop = tagwright.Tagger.info, []

    def with_settings(tagger):
        return info(tagger) | {"settings": info(tagger)["settings"] | settings}

    def suggest(*_, **__):
        are_on_loop.append(asyncio._get_running_loop() is not None)
        return []

    monkeypatch.setattr(tagwright.Tagger, "info", with_settings)
    client = connect()
    monkeypatch.setattr(tagwright.Tagger, "suggest", suggest)
    assert client.post("/suggest", json=LOAF | options).status_code == 200
    assert are_on_loop == [not is_slow]


def test_feedback_is_exported_as_it_was_posted(client, model):
    row = {"id": 17, "text": "flat loaf", "user": 7, "accepted": ["bread"], "rejected": []}
    assert client.post("/feedback", json=row).json() == {"recorded": True}
    with FeedbackLog.beside(model).begin_read() as reader:
        assert (reader.row(1).posted, reader.row(1).user) == (row, "7")


def test_an_error_in_a_batch_names_no_command_line_option(client, problem):
    detail = problem(client.post("/suggest-batch", json={"posts": [{}, {"time": "soon"}]}), 422)
    assert "row 2" in detail
    assert "--" not in detail
