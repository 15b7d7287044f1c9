"""From an address to a site. No test here may look up a name or open a connection."""

import socket
from pathlib import Path

import pytest

from tagwright.cli.app import run
from tagwright.io.sites.address import FORMS, parse_address
from tagwright.io.sites.registry import SITES


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    def fail(*_, **__):
        pytest.fail("it has tried to use the network")

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    monkeypatch.setattr(socket.socket, "connect", fail)
    monkeypatch.delenv("GITHUB_API_URL", raising=False)


def test_each_kind_of_address_has_a_site():
    assert SITES.keys() == FORMS.keys()


@pytest.mark.parametrize(
    ("text", "url", "repository"),
    [
        ("github:Owner/Repo.js", "https://api.github.com", "owner/repo.js"),
        ("github:https://github.com/owner/repo.git", "https://api.github.com", "owner/repo"),
        ("github:https://octo.ghe.com/owner/repo/", "https://api.octo.ghe.com", "owner/repo"),
        ("github:https://git.example.org/owner/.github", "https://git.example.org/api/v3", "owner/.github"),
        ("gitea:https://example.org:3000/git/owner/repo", "https://example.org:3000/git", "owner/repo"),
        ("gitea:http://[::1]:3000/owner/repo", "http://[::1]:3000", "owner/repo"),
        ("wordpress:blog.example.org", "https://blog.example.org", ""),
        ("wordpress:https://example.org/blog/wp-admin/edit.php", "https://example.org/blog", ""),
        ("forgejo:https://example.org/owner/repo", "https://example.org", "owner/repo"),
        ("wordpress:http://localhost/blog/", "http://localhost/blog", ""),
    ],
)
def test_an_address_is_parsed(text, url, repository):
    assert parse_address(Path(text))[1:3] == (url, repository)


def test_spellings_of_one_repository_share_their_files_and_other_repositories_do_not():
    same = ["github:a/b-c", "github:A/B-C", "github:https://github.com/a/b-c.git"]
    assert len({parse_address(Path(text)).slug for text in same}) == 1
    assert parse_address(Path("github:a-b/c")).slug != parse_address(Path(same[0])).slug


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("github:http://git.invalid/owner/repo", "plain HTTP"),
        ("gitea:http://localhost.invalid/owner/repo", "plain HTTP"),
        ("wordpress:http://127.0.0.1.invalid", "plain HTTP"),
        ("gitea:https://me:secret@git.invalid/owner/repo", "credentials"),
        ("wordpress:https://blog.invalid/?token=secret", "wordpress:URL"),
        ("gitea:owner/repo", "gitea:URL/OWNER/REPO"),
        ("github:repo", "github:OWNER/REPO"),
        ("github:https://git.invalid/owner/repo/issues", "github:OWNER/REPO"),
        ("https://git.invalid/owner/repo", "github:OWNER/REPO"),
    ],
)
def test_a_bad_address_is_refused_before_any_connection(text, message, capsys):
    assert run(["apply", text]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert "secret" not in error


def test_github_api_url_must_not_be_plain_http_either(monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_API_URL", "http://git.invalid/api/v3")
    assert run(["apply", "github:owner/repo"]) == 2
    assert "plain HTTP" in capsys.readouterr().err
