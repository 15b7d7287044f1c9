import pytest

from tagwright import SettingsError
from tagwright.server.settings import Settings, as_origin

ROW = {"text": "flat loaf", "accepted": ["bread"]}
BEARER = {"Authorization": "Bearer sesame"}
SITE = "https://forum.example"


def statuses(client, **request):
    """Of a read and of a write."""
    return tuple(client.post(path, json=ROW, **request).status_code for path in ("/suggest", "/feedback"))


@pytest.mark.parametrize(
    ("settings", "headers", "expected"),
    [
        ({}, {}, (200, 200)),
        ({}, {"Host": "localhost:8000", "Origin": "http://localhost:8000"}, (200, 200)),
        ({}, {"Host": "[::1]:8000"}, (200, 200)),
        ({}, {"Origin": SITE}, (200, 403)),
        ({}, {"Origin": "null"}, (200, 403)),
        ({}, {"Origin": "http://127.0.0.1:9000"}, (200, 403)),
        ({"origins": (SITE,)}, {"Origin": SITE}, (200, 200)),
        ({}, {"Host": "forum.example", "Origin": "http://forum.example"}, (403, 403)),
        ({}, {"X-Forwarded-For": "192.0.2.1"}, (200, 403)),
        ({"host": "0.0.0.0"}, {}, (200, 403)),
        ({"host": "0.0.0.0"}, BEARER | {"Host": "forum.example"}, (200, 403)),
        ({"host": "0.0.0.0", "token": "sesame"}, BEARER, (200, 200)),
        ({"token": "sesame"}, {"Host": "forum.example"}, (200, 401)),
        ({"token": "sesame"}, {"Authorization": "Bearer barley"}, (200, 401)),
        ({"token": "sesame"}, {"Authorization": "Basic ?"}, (200, 401)),
        ({"token": "sesame", "private": True}, {}, (401, 401)),
        ({"token": "sesame", "private": True}, BEARER, (200, 200)),
    ],
)
def test_who_may_read_and_write(connect, model, settings, headers, expected):
    assert statuses(connect(**settings), headers=headers) == expected
    assert model.with_name("cooking.model.feedback").exists() == (expected[1] == 200)


def test_a_private_server_guards_every_route_but_health(connect):
    client = connect(token="sesame", private=True)
    answered = [
        path
        for path, verbs in client.get("/openapi.json").json()["paths"].items()
        for verb in verbs
        if client.request(verb, path.format(project_id="cooking")).status_code not in (401, 403)
    ]
    assert answered == ["/health"]


def test_only_listed_origins_pass_cors(connect):
    def allowed(client, origin):
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "content-type"}
        replies = [
            client.options("/feedback", headers=asking | {"Origin": origin}),
            client.post("/suggest", json={"k": 0}, headers={"Origin": origin}),
        ]
        return {reply.headers.get("access-control-allow-origin") for reply in replies}

    listing = connect(origins=(SITE,))
    assert allowed(listing, SITE) == {SITE}
    assert allowed(listing, "https://other.example") == allowed(connect(), SITE) == {None}


def test_origins_are_taken_as_people_type_them():
    assert as_origin("https://Forum.example:443/") == SITE
    assert as_origin("http://localhost:3000") == "http://localhost:3000"
    for wrong in ("*", "forum.example", f"{SITE}/ask"):
        with pytest.raises(SettingsError, match="--allow-origin"):
            as_origin(wrong)


def test_unusable_tokens():
    with pytest.raises(SettingsError, match="--private needs a token"):
        Settings({}, private=True)
    with pytest.raises(SettingsError, match="ASCII"):
        Settings({}, token="sésame")
