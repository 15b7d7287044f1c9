from email.utils import formatdate
from pathlib import Path
from types import SimpleNamespace

import pytest

from tagwright.errors import SettingsError
from tagwright.io.sites.address import parse_address
from tagwright.io.sites.client import Client, SiteError, SiteMoved, SiteUnavailable
from tests.servers.github import BOT, BOT_TOKEN, GitHub
from tests.servers.proxy import ALWAYS, DROP, Proxy

LABELS = "/repos/octo/kitchen/labels"
NOON = 1_000_036_800
"""The server's time in some replies, which is far from this machine's."""


@pytest.fixture
def github(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", BOT_TOKEN)
    with GitHub() as github:
        github.create_label("bread")
        yield github


@pytest.fixture
def proxy(github):
    with Proxy(github.url) as proxy:
        yield proxy


@pytest.fixture
def pauses(github, monkeypatch):
    pauses = []

    def sleep(seconds):
        pauses.append(seconds)
        github.wait(seconds)

    clock = SimpleNamespace(sleep=sleep, time=github.now, monotonic=lambda: sum(pauses))
    monkeypatch.setattr("tagwright.io.sites.client.time", clock)
    return pauses


@pytest.fixture
def connect(github, proxy, pauses):
    return lambda **options: Client(parse_address(Path(proxy.address(github))), **options)


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (429, {"Retry-After": "7"}, 7),
        (403, {"Retry-After": "7.5"}, 7.5),
        (503, {"Retry-After": formatdate(NOON + 90, usegmt=True)}, 90),
        (429, {"Retry-After": "Sun Sep  9 12:01:30 2001"}, 90),
        (429, {"Retry-After": "soon"}, 60),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(NOON + 40)}, 41),
        (429, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(NOON + 40), "Retry-After": "1"}, 41),
    ],
)
def test_it_waits_as_long_as_the_site_asks_by_the_sites_clock(connect, proxy, pauses, status, headers, wait):
    proxy.inject(status, headers=headers | {"Date": formatdate(NOON, usegmt=True)})
    assert connect(rate_limit_pause=60).get(LABELS).json[0]["name"] == "bread"
    assert pauses == [wait]


def test_the_pause_at_a_limit_that_names_no_time_doubles_while_it_lasts(connect, proxy, pauses):
    client = connect(rate_limit_pause=60)
    proxy.inject(429, times=2)
    client.get(LABELS)
    proxy.inject(429, method="POST", times=ALWAYS)
    with pytest.raises(SiteUnavailable, match="again in 8 minutes"):
        client.retry(lambda: (client.get(LABELS), client.send("POST", LABELS, body={"name": "tea"})))
    assert pauses == [60, 120, 60, 120, 240]


def test_a_long_wait_is_left_to_the_next_run(connect, github, pauses):
    github.limits[BOT] = 0
    with pytest.raises(SiteUnavailable, match="again in 60 minutes"):
        connect().get(LABELS)
    assert (len(github.requests), pauses) == (1, [])


@pytest.mark.parametrize(("fault", "n_tries"), [(500, 8), (502, 8), (408, 8), (DROP, 4)])
def test_it_retries_with_growing_pauses_and_nested_loops_add_no_tries(connect, proxy, pauses, fault, n_tries):
    client = connect()
    proxy.inject(fault, times=ALWAYS)
    with pytest.raises(SiteUnavailable):
        client.retry(lambda: client.get(LABELS))
    assert len(proxy.requests) == n_tries
    assert pauses == sorted(set(pauses))


@pytest.mark.parametrize("status", [401, 403, 404, 422])
def test_a_refusal_is_not_retried(connect, proxy, status):
    proxy.inject(status, times=ALWAYS)
    with pytest.raises(SiteError, match=f"HTTP {status}.*GITHUB_TOKEN"):
        connect().get(LABELS)
    assert len(proxy.requests) == 1


def test_writes_are_spaced_and_reads_are_not(connect, pauses):
    client = connect(write_interval=1)
    for name in ("tea", "jam", "rye"):
        client.send("POST", LABELS, body={"name": name})
        client.get(LABELS)
    assert sum(pauses) == 2


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_nothing_is_sent_after_a_redirect_to_another_server(connect, proxy, status):
    with GitHub() as other:
        proxy.inject(status, headers={"Location": f"{other.url}/{BOT_TOKEN}?token={BOT_TOKEN}"})
        with pytest.raises(SiteMoved, match=other.url) as caught:
            connect().get(LABELS)
        assert not other.requests
    assert BOT_TOKEN not in str(caught.value)


def test_a_link_to_another_server_gives_only_its_query(connect, proxy):
    with GitHub() as other:
        proxy.inject(200, headers={"Link": f'<{other.url}/labels?page=2&after=a%3D>; rel="next"'})
        assert connect().get(LABELS).next == {"page": "2", "after": "a="}


def test_a_loop_of_redirects_ends(connect, proxy):
    proxy.inject(302, headers={"Location": "/again"}, times=ALWAYS)
    with pytest.raises(SiteError, match="loop"):
        connect().get(LABELS)


def test_plain_http_does_not_go_through_the_environments_proxy(connect, github, monkeypatch):
    with Proxy(github.url) as other:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", other.url)
        assert connect().get(LABELS).status == 200
        assert not other.requests


def test_a_token_that_the_site_repeats_is_hidden(connect, proxy, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "injected")  # The message of the proxy's faults.
    proxy.inject(401)
    with pytest.raises(SiteError, match=r"\*\*\*") as caught:
        connect().get(LABELS)
    assert "injected" not in str(caught.value)


@pytest.mark.parametrize("token", ["secret\nmore", "secret…"])
def test_a_token_that_no_header_can_hold_is_refused_unquoted(connect, monkeypatch, token):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    with pytest.raises(SettingsError, match="GITHUB_TOKEN") as caught:
        connect()
    assert "secret" not in str(caught.value)
