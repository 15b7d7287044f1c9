"""A mock of GitHub's REST API on loopback, for one repository's issues, labels and events.

It follows GitHub's OpenAPI description and its pages on rate limits and redirects. Where they are silent, it
follows what users of the API report:

- Adding a label that does not exist creates it.
- Lists of issues link to the next page by an `after` cursor, and refuse a bare `page` from 100 on.
- A repository's events come newest first, and end after 300 pages.
- A write to a renamed repository gets 307, where a read gets 301.

Renaming or deleting a label changes no issue's `updated_at` and no past event, which is the harder case for a
client. To inject faults, put a `Proxy` in front.
"""

import json
import math
import re
import tarfile
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from tests.servers.proxy import Request

PERSON, BOT = "maintainer", "github-actions[bot]"
BOT_TOKEN, PERSONAL_TOKEN = "ghs_mockTokenOfAWorkflow", "ghp_mockTokenOfAPerson"
_ACCOUNTS = {BOT_TOKEN: BOT, PERSONAL_TOKEN: PERSON}
_HOURLY_LIMITS = {BOT: 1000, PERSON: 5000, None: 60}
_REPOSITORY_ID = 4242
_ELSEWHERE = "octo/elsewhere"
_USER_LINKS = "avatar events followers following gists html organizations received_events repos starred"


@dataclass
class Issue:
    number: int
    title: str
    body: str | None
    user: str | None
    created: int
    updated: int
    state: str = "open"
    locked: bool = False
    pull: bool = False
    draft: bool = False
    labels: list[str] = field(default_factory=list)
    events: list[dict] = field(default_factory=list)


class Refusal(Exception):
    def __init__(self, status, message, headers=None, **details):
        self.reply = status, headers or {}, {"message": message, "status": str(status), **details}


class GitHub:
    """The server. Its clock runs with the real one, and `wait` moves it on.

    Attributes:
        address: The PLACE. It names the loopback port, so that it cannot lead to the real site.
        requests: Every request so far, with the status of its reply.
        limits: The requests that each account may make in an hour.
        is_private: Whether a request without a token gets 404.
        is_read_only: Whether tokens lack the permission to write.
        archived: The labels that are archived.
        empty_replies: Parts of paths. Each makes one request that has it get a reply with no body.
    """

    def __init__(self, name="octo/kitchen"):
        self.name, self._old_names = name, set()
        self.issues: dict[int, Issue] = {}
        self.labels: dict[str, int] = {}
        self.requests: list[Request] = []
        self.limits = dict(_HOURLY_LIMITS)
        self.is_private = self.is_read_only = False
        self.archived: set[str] = set()
        self.empty_replies: list[str] = []
        self.max_event_pages, self.writes_per_minute = 300, 80
        self._gone: dict[int, int] = {}
        self._windows: dict[str | None, list[int]] = {}
        self._recent: list[tuple[float, bool]] = []
        self._ids, self._offset, self._port = count(1), 0.0, 0
        self._lock = threading.RLock()
        self.start()
        self.url = f"http://127.0.0.1:{self._port}"
        self.address = f"github:{self.url}/{name}"
        self.environment = {"GITHUB_TOKEN": BOT_TOKEN, "GITHUB_API_URL": self.url}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), _Handler)
        self._server.github, self._server.is_up, self._port = self, True, self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def kill(self):
        self._server.is_up = False
        self._server.shutdown()
        self._server.server_close()

    def now(self) -> float:
        return time.time() + self._offset

    def wait(self, seconds):
        self._offset += seconds

    @property
    def writes(self) -> list[Request]:
        return [request for request in self.requests if request.method != "GET"]

    # What people do. An account whose name ends in [bot] is a bot.

    def open(self, title, body="", labels=(), *, by=PERSON, at=None, **fields) -> int:
        """Open an issue, with any further fields of `Issue`. `by` adds its labels."""
        with self._lock:
            at = int(at or self.now())
            number = max(next(reversed(self.issues), 0), *self._gone, 0) + 1
            self.issues[number] = Issue(number, title, body, "reporter", at, at, **fields)
            for label in labels:
                self.label(number, label, by=by, at=at)
        return number

    def edit(self, number, **fields):
        vars(self.issues[number]).update(fields, updated=int(self.now()))

    def create_label(self, name) -> str:
        """Return the label's own spelling, since names ignore case."""
        name = next((label for label in self.labels if label.lower() == name.lower()), name)
        self.labels.setdefault(name, next(self._ids))
        return name

    def label(self, number, name, *, by=PERSON, at=None):
        if (name := self.create_label(name)) not in self.issues[number].labels:
            self.issues[number].labels.append(name)
            self.record(number, "labeled", by, at, name)

    def unlabel(self, number, name, *, by=PERSON):
        self.issues[number].labels.remove(name)
        self.record(number, "unlabeled", by, None, name)

    def record(self, number, event, by=PERSON, at=None, label=None):
        issue, at = self.issues[number], int(at or self.now())
        issue.events.append({"id": next(self._ids), "event": event, "by": by, "at": at, "label": label})
        issue.updated = max(issue.updated, at)

    def rename_label(self, old, new=None):
        """Without a new name, delete the label."""
        key = self.labels.pop(old)
        if new:
            self.labels[new] = key
        for issue in self.issues.values():
            issue.labels = [new if name == old else name for name in issue.labels if new or name != old]

    def remove(self, number, status=410):
        """Delete an issue (410), or transfer it to a repository that can be read (301) or not (404)."""
        del self.issues[number]
        self._gone[number] = status

    def rename(self, name):
        self._old_names.add(self.name)
        self.name = name

    def load_export(self, archive, untagged=lambda number: False) -> dict[int, list[str]]:
        """Load a backup's issues and events, and return the labels withheld from the `untagged` ones."""
        with tarfile.open(archive) as files:
            backups = [json.load(files.extractfile(file)) for file in files if file.isfile()]
        withheld, events = {}, []
        for backup in sorted(backups, key=lambda backup: backup["issue"]["number"]):
            raw = backup["issue"]
            times = _parse_time(raw["created_at"]), _parse_time(raw["updated_at"])
            issue = Issue(raw["number"], raw["title"], raw.get("body"), _login(raw["user"]), *times)
            issue.state, issue.locked = raw["state"], raw["locked"]
            issue.labels = [self.create_label(label["name"]) for label in raw["labels"]]
            self.issues[issue.number] = issue
            if untagged(issue.number):
                withheld[issue.number], issue.labels = issue.labels, []
            for event in backup["events"]:
                label = (event.get("label") or {}).get("name")
                # Comments are in the backup's timeline, but are not events.
                if event["event"] != "commented" and not (label and issue.number in withheld):
                    at = _parse_time(event["created_at"])
                    events.append((issue.number, event["event"], _login(event.get("actor")), at, label))
        for event in sorted(events, key=lambda event: event[3]):
            self.record(*event)
        return withheld

    # The API.

    def answer(self, request: Request, target: str):
        """Return a reply's status, headers and body."""
        with self._lock:
            self.requests.append(request)
            headers = {"Date": formatdate(self.now(), usegmt=True)}
            try:
                account = self._authenticate(request)
                self._count(request, account, headers)
                status, more, body = self._route(request, target, account)
            except Refusal as refusal:
                status, more, body = refusal.reply
            request.status = status
            if self.empty_replies and self.empty_replies[0] in request.path:
                del self.empty_replies[0]
                return status, headers, b""
            return status, headers | more, json.dumps(body).encode()

    def _authenticate(self, request):
        if "user-agent" not in request.headers:
            raise Refusal(403, "Please make sure your request has a User-Agent header")
        if "authorization" not in request.headers:
            return None
        scheme, _, token = request.headers["authorization"].partition(" ")
        if scheme.lower() not in ("bearer", "token") or token not in _ACCOUNTS:
            raise Refusal(401, "Bad credentials")
        return _ACCOUNTS[token]

    def _count(self, request, account, headers):
        now, limit, is_write = self.now(), self.limits[account], request.method != "GET"
        window = self._windows.get(account)
        if window is None or now >= window[0]:
            window = self._windows[account] = [math.ceil(now) + 3600, 0]
        is_spent = window[1] >= limit
        window[1] += not is_spent
        values = {"limit": limit, "remaining": limit - window[1], "used": window[1], "reset": window[0]}
        headers |= {f"x-ratelimit-{name}": str(value) for name, value in values.items()}
        if is_spent:
            raise Refusal(403, "API rate limit exceeded.")
        # The secondary limits: 900 points a minute, at 5 for a write; 80 writes a minute, and 500 an hour.
        self._recent = [(at, wrote) for at, wrote in self._recent if now - at < (3600 if wrote else 60)]
        minute = [wrote for at, wrote in self._recent if now - at < 60]
        if len(minute) + 4 * sum(minute) >= 900 or (is_write and sum(minute) >= self.writes_per_minute):
            raise Refusal(403, "You have exceeded a secondary rate limit.", {"Retry-After": "60"})
        if is_write and sum(wrote for _, wrote in self._recent) >= 500:
            raise Refusal(403, "You have exceeded a secondary rate limit.")
        self._recent.append((now, is_write))

    def _route(self, request, target, account):
        parts = urlsplit(target)
        pattern = rf"(/api/v3)?/(?:repos/([^/]+/[^/]+)|repositories/{_REPOSITORY_ID})(/.*)"
        if not (match := re.fullmatch(pattern, parts.path)) or (self.is_private and not account):
            raise Refusal(404, "Not Found")
        prefix, name, path = match.groups()
        self._api = f"http://{request.headers['host']}{prefix or ''}"
        url, query = f"{self._api}/repositories/{_REPOSITORY_ID}{path}", dict(parse_qsl(parts.query))
        if name in self._old_names:
            self._redirect(request, f"{url}?{parts.query}".rstrip("?"))
        if name == _ELSEWHERE and request.method == "GET" and path.startswith("/issues/1"):
            moved = self._issue(Issue(1, "A transferred issue", "", "reporter", 0, 0))
            moved = json.loads(json.dumps(moved).replace(self.name, _ELSEWHERE))
            return 200, {}, moved if path == "/issues/1" else []
        if name and name.lower() != self.name.lower():
            raise Refusal(404, "Not Found")
        if request.method != "GET" and not account:
            raise Refusal(401, "Requires authentication")
        if request.method != "GET" and self.is_read_only:
            raise Refusal(403, "Resource not accessible by integration")
        match request.method, *map(unquote, path.split("/")[1:]):
            case "GET", "issues":
                return self._list_issues(url, query)
            case "GET", "issues", "events":
                events = [(event, issue) for issue in self.issues.values() for event in issue.events]
                events.sort(key=lambda pair: -pair[0]["id"])
                return _page(url, query, events, lambda pair: self._event(*pair), self.max_event_pages)
            case "GET", "labels":
                return _page(url, query, sorted(self.labels, key=str.lower), self._label)
            case "POST", "labels":
                name = json.loads(request.body)["name"]
                _check_label(name, self.labels)
                return 201, {}, self._label(self.create_label(name))
            case "GET", "issues", number:
                return 200, {}, self._issue(self._find(request, number))
            case "GET", "issues", number, "events":
                return _page(url, query, self._find(request, number, "/events").events, self._event)
            case "POST", "issues", number, "labels":
                issue, names = self._find(request, number, "/labels"), json.loads(request.body)["labels"]
                for name in names or [""]:
                    _check_label(name)
                for name in names:
                    self.label(issue.number, name, by=account)
                return 200, {}, list(map(self._label, issue.labels))
            case "DELETE", "issues", number, "labels", name:
                issue = self._find(request, number, f"/labels/{quote(name, safe='')}")
                if not (found := [label for label in issue.labels if label.lower() == name.lower()]):
                    raise Refusal(404, "Label does not exist")
                self.unlabel(issue.number, found[0], by=account)
                return 200, {}, list(map(self._label, issue.labels))
        raise Refusal(404, "Not Found")

    def _redirect(self, request, url):
        raise Refusal(301 if request.method == "GET" else 307, "Moved", {"Location": url}, url=url)

    def _find(self, request, number, rest=""):
        if int(number) in self.issues:
            return self.issues[int(number)]
        status = self._gone.get(int(number), 404)
        if status == 301:
            self._redirect(request, f"{self._api}/repos/{_ELSEWHERE}/issues/1{rest}")
        raise Refusal(status, "This issue was deleted" if status == 410 else "Not Found")

    def _list_issues(self, url, query):
        state, since = query.get("state", "open"), _parse_time(query.get("since", "1970-01-01T00:00:00Z"))
        sign, sort = 1 if query.get("direction") == "asc" else -1, query.get("sort", "created")
        size, page = _size(query), int(query.get("page", 1))
        if page >= 100 and "after" not in query:
            raise Refusal(422, "Pagination with the page parameter is not supported for large datasets")
        issues = [each for each in self.issues.values() if state in ("all", each.state)]
        keys = sorted((sign * getattr(i, sort), sign * i.number) for i in issues if i.updated >= since)
        if "after" in query:
            after = tuple(map(int, query["after"].split("_")))
            keys = [key for key in keys if key > after]
        else:
            keys = keys[(page - 1) * size :]
        headers = {}
        if len(keys) > size:
            following = query | {"page": page + 1, "after": "{}_{}".format(*keys[size - 1])}
            headers["Link"] = f'<{url}?{urlencode(following)}>; rel="next"'
        return 200, headers, [self._issue(self.issues[abs(number)]) for _, number in keys[:size]]

    def _issue(self, issue):
        repository = f"{self._api}/repos/{self.name}"
        url = f"{repository}/issues/{issue.number}"
        page = f"{self.url}/{self.name}/{'pull' if issue.pull else 'issues'}/{issue.number}"
        links = {"url": url, "html_url": page, "diff_url": f"{page}.diff", "patch_url": f"{page}.patch"}
        return {
            **_identify(10**6 + issue.number, url),
            **{name: getattr(issue, name) for name in ("number", "title", "state", "locked")},
            **{f"{name}_url": f"{url}/{name}" for name in ("comments", "events", "labels")},
            **({"pull_request": links, "draft": issue.draft} if issue.pull else {}),
            "repository_url": repository,
            "html_url": page,
            "body": issue.body or None,
            "user": self._user(issue.user),
            "labels": list(map(self._label, issue.labels)),
            "assignee": None,
            "milestone": None,
            "comments": 0,
            "created_at": _format_time(issue.created),
            "updated_at": _format_time(issue.updated),
            "closed_at": _format_time(issue.updated) if issue.state == "closed" else None,
        }

    def _event(self, event, issue=None):
        return {
            **_identify(event["id"], f"{self._api}/repos/{self.name}/issues/events/{event['id']}"),
            **dict.fromkeys(["commit_id", "commit_url", "performed_via_github_app"]),
            **({"label": {"name": event["label"], "color": "ededed"}} if event["label"] else {}),
            **({"issue": self._issue(issue)} if issue else {}),
            "event": event["event"],
            "actor": self._user(event["by"]),
            "created_at": _format_time(event["at"]),
        }

    def _label(self, name):
        return {
            **_identify(self.labels[name], f"{self._api}/repos/{self.name}/labels/{quote(name)}"),
            **dict.fromkeys(["description", "archived_by"]),
            "archived_at": _format_time(0) if name in self.archived else None,
            "name": name,
            "color": "ededed",
            "default": False,
        }

    def _user(self, login):
        if login is None:  # The account was deleted.
            return None
        url = f"{self._api}/users/{quote(login)}"
        return {
            **_identify(sum(login.encode()), url),
            **{f"{name}_url": url for name in [*_USER_LINKS.split(), "subscriptions"]},
            "login": login,
            "type": "Bot" if login.endswith("[bot]") else "User",
            "gravatar_id": "",
            "site_admin": False,
        }


def _page(url, query, items, render, last=math.inf):
    size, page = _size(query), int(query.get("page", 1))
    if page > last:
        raise Refusal(422, "In order to keep the API fast for everyone, pagination is limited.")
    last = min(last, math.ceil(len(items) / size))
    pages = {"next": page + 1, "last": last} if page < last else {}
    pages |= {"prev": page - 1, "first": 1} if page > 1 else {}
    links = ", ".join(f'<{url}?{urlencode(query | {"page": to})}>; rel="{rel}"' for rel, to in pages.items())
    return 200, {"Link": links} if links else {}, list(map(render, items[(page - 1) * size : page * size]))


def _size(query):
    return min(int(query.get("per_page", 30)), 100)


def _check_label(name, taken=()):
    is_taken = name.lower() in map(str.lower, taken)
    if is_taken or not 0 < len(name) <= 50:
        error = {"resource": "Label", "field": "name", "code": "already_exists" if is_taken else "invalid"}
        raise Refusal(422, "Validation Failed", errors=[error], documentation_url="")


def _identify(key, url):
    return {"id": key, "node_id": f"node{key}", "url": url}


def _login(user):
    return user and user["login"]


def _parse_time(text):
    return int(datetime.fromisoformat(text).timestamp())


def _format_time(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        if not self.server.is_up:  # A connection that was kept alive outlives the listening socket.
            self.close_connection = True
            return
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, unquote(self.path), headers, body)
        status, headers, body = self.server.github.answer(request, self.path)
        self.send_response_only(status)
        for name, value in (headers | {"Content-Type": "application/json; charset=utf-8"}).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass
