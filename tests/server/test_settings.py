import stat
from contextlib import closing

import pytest

from benchmarks.serving import Client, Server
from tagwright import SettingsError
from tagwright.server.settings import ServerSettings, load_token, parse_origin

ROW = {"text": "flat loaf", "accepted": ["bread"]}


def test_a_server_makes_a_private_token_and_keeps_it(model):
    path = model.with_name("cooking.model.token")
    with Server(model) as first, closing(Client(first.port)) as stranger:
        assert stranger.ask("/feedback", ROW)[0] == 401
        assert first.ask("/feedback", ROW)[0] == 200
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (f"{first.token}\n", 0o600)
    with Server(model, "--private") as second, closing(Client(second.port)) as stranger:
        assert second.link == f"{second.url}#token={first.token}"
        assert (stranger.ask("/suggest", ROW)[0], second.ask("/suggest", ROW)[0]) == (401, 200)


def test_a_token_from_the_environment_is_neither_printed_nor_written(model):
    with Server(model, TAGWRIGHT_TOKEN="sesame") as server:
        assert server.ask("/health")[0] == 200
    assert server.log == [f"Serving cooking at {server.url}\n"]
    assert list(model.parent.iterdir()) == [model]


def test_each_file_gets_its_own_token(tmp_path):
    first, second, again = (load_token(tmp_path / name) for name in "aba")
    assert first == again != second
    assert len(first) == 64
    assert {file.name for file in tmp_path.iterdir()} == {"a", "b"}


@pytest.mark.parametrize(("content", "mode"), [("seen", 0o644), ("", 0o600), ("my notes", 0o600)])
def test_a_file_that_cannot_be_trusted_is_neither_used_nor_changed(tmp_path, caplog, content, mode):
    path = tmp_path / "a.token"
    path.write_text(content)
    path.chmod(mode)
    assert len(load_token(path)) == 64
    assert path.read_text() == content
    assert "delete it" in caplog.text


def test_where_nothing_can_be_written_the_token_lasts_for_the_run(tmp_path, caplog):
    path = tmp_path / "gone" / "a.token"
    assert load_token(path) != load_token(path)
    assert "only for this run" in caplog.text


def test_origins_are_normalised_as_browsers_send_them():
    assert parse_origin("https://Forum.example:443/") == "https://forum.example"
    assert parse_origin("http://localhost:3000") == "http://localhost:3000"
    for wrong in ("*", "forum.example", "https://forum.example/ask"):
        with pytest.raises(SettingsError, match="--allow-origin"):
            parse_origin(wrong)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"token": "sésame"}, "ASCII"), ({"port": 65536}, "--port"), ({"workers": 0}, "--workers")],
)
def test_unusable_settings_are_refused(options, message):
    with pytest.raises(SettingsError, match=message):
        ServerSettings({}, **options)
