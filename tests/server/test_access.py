import pytest

from tagwright import SettingsError
from tagwright.server.settings import Settings, as_origin

ROW = {"text": "flat loaf", "accepted": ["bread"]}
BEARER = {"Authorization": "Bearer sesame"}
SITE = "https://forum.example"
MADE = {"token_was_made": True}


def statuses(client, **request):
    """Of a read and of a write."""
    return tuple(client.post(path, json=ROW, **request).status_code for path in ("/suggest", "/feedback"))


@pytest.mark.parametrize(
    ("settings", "headers", "expected"),
    [
        (MADE, {}, (200, 401)),
        (MADE, BEARER, (200, 200)),
        (MADE, {"Host": "localhost:8000", "Origin": "http://localhost:8000"}, (200, 401)),
        (MADE, {"Host": "[::1]:8000"}, (200, 401)),
        (MADE | {"origins": (SITE,)}, {"Origin": SITE}, (200, 401)),
        (MADE, {"Host": "forum.example", "Origin": "http://forum.example"}, (403, 401)),
        (MADE, BEARER | {"Host": "forum.example"}, (200, 200)),
        (MADE | {"host": "0.0.0.0"}, {"Host": "forum.example"}, (200, 401)),
        ({"host": "0.0.0.0"}, BEARER, (200, 200)),
        ({}, {"Host": "forum.example"}, (200, 401)),
        ({}, {"Authorization": "Bearer barley"}, (200, 401)),
        ({}, {"Authorization": "Basic ?"}, (200, 401)),
        ({"token": ""}, {"Authorization": "Bearer "}, (200, 401)),
        ({"private": True}, {}, (401, 401)),
        ({"private": True}, BEARER, (200, 200)),
    ],
)
def test_who_may_read_and_write(connect, model, settings, headers, expected):
    assert statuses(connect(anonymous=True, **settings), headers=headers) == expected
    assert model.with_name("cooking.model.feedback").exists() == (expected[1] == 200)


def test_a_private_server_guards_every_route_but_health(connect):
    client = connect(anonymous=True, private=True)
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
    with pytest.raises(SettingsError, match="ASCII"):
        Settings({}, token="sésame")
