"""`user` counts only with the token or that user's signature, on every route."""

import hmac

import pytest

import tagwright

BEARER = {"Authorization": "Bearer sesame"}
LOAF = {"text": "flat loaf"}


def signature(user, token="sesame"):
    return hmac.new(token.encode(), f"user:{user}".encode(), "sha256").hexdigest()


def one(client, post, **request):
    return client.post("/suggest", json=post, **request).json()


def explained(client, post, **request):
    result = one(client, post | {"explain": True, "k": 1, "only": ["diabetes"]}, **request)
    notice = result.pop("notice", "").removesuffix("Similar posts are listed only with the token.")
    return result | ({"notice": notice} if notice else {})


def batch(client, post, **request):
    posts = [LOAF | {"user": "bob", "user_signature": signature("bob")}, post]
    return client.post("/suggest-batch", json={"posts": posts}, **request).json()["results"][1]


def upload(client, post, **request):
    return client.post("/suggest", files={key: (None, cell) for key, cell in post.items()}, **request).json()


def annif(client, post, **request):
    form = {key if key == "text" else f"metadata_{key}": cell for key, cell in post.items()}
    return client.post("/v1/projects/cooking/suggest", data=form, **request).json()


def annif_batch(client, post, **request):
    body = {"documents": [{"text": post["text"], "metadata": post}]}
    return client.post("/v1/projects/cooking/suggest-batch", json=body, **request).json()[0]


@pytest.fixture
def client(connect):
    client = connect(anonymous=True)
    for day in range(3):
        row = {"text": f"insulin diary {day}", "user": "alice", "accepted": ["diabetes"]}
        assert client.post("/feedback", json=row, headers=BEARER).json() == {"recorded": True}
    return client


@pytest.mark.parametrize("ask", [one, explained, batch, upload, annif, annif_batch])
def test_a_user_counts_with_the_token_or_their_own_signature(client, ask):
    alice = LOAF | {"user": "alice"}
    impersonal, personal = ask(client, LOAF), ask(client, alice, headers=BEARER)
    assert personal != impersonal
    assert "notice" not in personal | impersonal
    assert ask(client, alice | {"user_signature": signature("alice")}) == personal
    others = [signature("bob"), signature("alice", "barley"), signature("alice")[:32], "é", ""]
    replies = [ask(client, alice | {"user_signature": other}) for other in others]
    for reply in (*replies, ask(client, alice), ask(client, alice, headers={"Authorization": "Bearer a"})):
        assert "user was ignored" in reply.pop("notice")
        assert reply == impersonal


@pytest.mark.parametrize("user", [0, 7, "Zoë"])
def test_any_name_can_be_signed(client, user):
    assert "notice" in one(client, LOAF | {"user": user})
    assert "notice" not in one(client, LOAF | {"user": user, "user_signature": signature(user)})


def test_a_signature_neither_writes_nor_opens_a_private_server(client, connect):
    row = LOAF | {"user": "alice", "user_signature": signature("alice"), "accepted": ["spam"]}
    for headers in ({}, {"Authorization": f"Bearer {signature('alice')}"}):
        assert client.post("/feedback", json=row, headers=headers).status_code == 401
        assert client.post("/v1/projects/cooking/learn", json=[], headers=headers).status_code == 403
    assert connect(anonymous=True, private=True).post("/suggest", json=row).status_code == 401


def test_a_signature_is_not_stored_with_feedback(client, model):
    signed = {"user": "alice", "user_signature": signature("alice")}
    client.post("/feedback", json=signed | {"text": "first", "accepted": ["a"]}, headers=BEARER)
    document = {"text": "second", "metadata": signed, "subjects": [{"uri": "urn:tagwright:tag:a"}]}
    client.post("/v1/projects/cooking/learn", json=[document], headers=BEARER)
    stored = b"".join(file.read_bytes() for file in model.parent.glob("cooking.model.feedback*"))
    assert [text.encode() in stored for text in ("first", "second", signature("alice"))] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("path", ["/suggest", "/suggest-batch"])
def test_training_posts_are_named_only_with_the_token(connect, tmp_path, path):
    posts = [{"id": f"private-{at}", "text": "flat loaf", "tags": ["bread"]} for at in range(3)]
    posts += [{"text": "sour espresso", "tags": ["coffee"]}] * 3
    tagwright.train(posts, threads=1).save(tmp_path / "notes.model")
    client = connect(tmp_path / "notes.model", anonymous=True)
    body = (LOAF if path == "/suggest" else {"posts": [LOAF]}) | {"explain": True}
    assert "private-" in client.post(path, json=body, headers=BEARER).text
    reply = client.post(path, json=body).text
    assert "private-" not in reply
    assert "Similar posts are listed only with the token" in reply
