"""A real Gitea on loopback, with SQLite, which makes no outward calls."""

import getpass
import json
import os
import random
import re
import secrets
import shutil
import socket
import subprocess
import tarfile
import time
from pathlib import Path

import httpx2

INSTALLED = Path(__file__).resolve().parents[2] / "build" / "gitea" / "bin"
MISSING = "Gitea is not installed; `make gitea` installs it with micromamba"
MAINTAINER = "maintainer"
TAGGER = "tagger"
ORGANISATION = "project"

# Without cron there are no update checks. The server is thrown away, so it may run as root.
_SETTINGS = """\
RUN_USER = {user}
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
LOCAL_ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[service]
DISABLE_REGISTRATION = true
[repository]
DISABLE_MIGRATIONS = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[openid]
ENABLE_OPENID_SIGNIN = false
ENABLE_OPENID_SIGNUP = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
""" + "".join(
    f"[{section}]\nENABLED = false\n"
    for section in (
        *("actions", "cron", "cron.update_checker", "cron.update_mirrors", "cron.sync_external_users"),
        *("federation", "mailer", "mirror", "oauth2", "packages"),
    )
)


def find_gitea() -> str | None:
    """The program in build/gitea, or else on the PATH."""
    return shutil.which("gitea", path=INSTALLED) or shutil.which("gitea")


class Gitea:
    """The server. `MAINTAINER` is a person, and `TAGGER` is the account whose token is in `environment`.

    `address` is that of its first repository, `repository`.
    """

    def __init__(self, folder: Path, program: str | None = None):
        self.folder, self.program, self.process = Path(folder).resolve(), program or find_gitea(), None
        if self.program is None:
            raise FileNotFoundError(MISSING)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url, self.password, self.tokens = f"http://127.0.0.1:{port}", secrets.token_hex(12), {}
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = _SETTINGS.format(user=getpass.getuser(), folder=self.folder, port=port)
        (self.folder / "app.ini").write_text(settings)
        self._client = httpx2.Client(base_url=f"{self.url}/api/v1", timeout=60, trust_env=False)
        self.start()
        try:
            self.add_account(MAINTAINER, "--admin", scopes="all")
            self.environment = {"GITEA_TOKEN": self.add_account(TAGGER)}
            self.call("POST", "/orgs", {"username": ORGANISATION})
            self.repository = self.add_repository("tracker")
        except BaseException:
            self.kill()
            raise
        self.address = self.repository.address

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        if self.process and self.process.poll() is None:
            return
        with (self.folder / "log").open("ab") as log:
            self.process = self._run("web", stdout=log)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self._client.get("/version").raise_for_status()
                return
            except httpx2.HTTPError:
                time.sleep(0.05)
        self.kill()
        raise RuntimeError(f"Gitea did not start:\n{(self.folder / 'log').read_text()[-2000:]}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _run(self, *arguments, stdout):
        path = os.pathsep.join([str(Path(self.program).parent), os.environ["PATH"]])  # Its git is beside it.
        return subprocess.Popen(
            [self.program, "--config", self.folder / "app.ini", *arguments],
            cwd=self.folder,
            env={"PATH": path, "HOME": str(self.folder), "USER": getpass.getuser()},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def add_account(self, name, *options, scopes="write:issue") -> str:
        """Make an account, and return its token."""
        options += ("--password", self.password)
        options += ("--username", name, "--email", f"{name}@example.org", "--must-change-password=false")
        options += ("--access-token", "--access-token-scopes", scopes)
        output, _ = self._run("admin", "user", "create", *options, stdout=subprocess.PIPE).communicate()
        if not (token := re.search(r"\b[0-9a-f]{40}\b", output)):
            raise RuntimeError(f"Gitea made no token:\n{output}")
        self.tokens[name] = token[0]
        return token[0]

    def add_repository(self, name, **options) -> "Repository":
        """Make a private repository, in which every account so far may write."""
        self.call("POST", f"/orgs/{ORGANISATION}/repos", {"name": name, "private": True} | options)
        repository = Repository(self, f"{ORGANISATION}/{name}")
        for account in self.tokens.keys() - {MAINTAINER}:
            repository.call("PUT", f"/collaborators/{account}", {"permission": "write"})
        return repository

    def request(self, method, path, body=None, *, by=MAINTAINER, **query) -> httpx2.Response:
        headers = {"Authorization": f"token {self.tokens[by]}"}
        return self._client.request(method, path, json=body, params=query, headers=headers)

    def call(self, method, path, body=None, **options):
        """Make a request that must succeed, and return the reply's JSON."""
        response = self.request(method, path, body, **options)
        if not response.is_success:
            raise RuntimeError(f"{method} {path}: {response.status_code} {response.text}")
        return response.json() if response.content else None


class Repository:
    """A repository, as the maintainer uses it, or the account that `by` names."""

    def __init__(self, server: Gitea, name: str):
        self.server, self.name, self.address = server, name, f"gitea:{server.url}/{name}"
        self.label_ids: dict[str, int] = {}

    def call(self, method, path, body=None, **options):
        return self.server.call(method, f"/repos/{self.name}{path}", body, **options)

    def create_label(self, name, **options) -> int:
        if name not in self.label_ids:
            label = self.call("POST", "/labels", {"name": name, "color": "#888888"} | options)
            self.label_ids[name] = label["id"]
        return self.label_ids[name]

    def open_issue(self, title, text="", labels=(), closed=False, by=MAINTAINER) -> int:
        ids = [self.create_label(name) for name in labels]
        issue = {"title": title, "body": text, "labels": ids, "closed": closed}
        return self.call("POST", "/issues", issue, by=by)["number"]

    def add_label(self, number, name, by=MAINTAINER):
        self.call("POST", f"/issues/{number}/labels", {"labels": [self.create_label(name)]}, by=by)

    def remove_label(self, number, name, by=MAINTAINER):
        labels = {label["name"]: label["id"] for label in self.call("GET", f"/issues/{number}/labels")}
        self.call("DELETE", f"/issues/{number}/labels/{labels[name]}", by=by)

    def labels(self, number) -> set[str]:
        return {label["name"] for label in self.call("GET", f"/issues/{number}/labels")}

    def all_labels(self) -> dict[int, set[str]]:
        """Every issue's labels, by its number."""
        found, page = {}, 1
        while issues := self.call("GET", "/issues", state="all", limit=50, page=page):
            found |= {issue["number"]: {label["name"] for label in issue["labels"]} for issue in issues}
            page += 1
        return found

    def label_events(self, number) -> list[tuple[str, str, bool]]:
        """Each change of labels, oldest first: the account, the label, and whether it was added."""
        events = self.call("GET", f"/issues/{number}/timeline") or []
        return [
            (event["user"]["login"], event["label"]["name"], event["body"] == "1")
            for event in events
            if event["type"] == "label" and event["label"]
        ]

    def load_export(self, export: Path, seed: int = 0) -> dict[int, set[str]]:
        """Open the issues of a GitHub backup, such as exports/github-bitcoin-gui.

        A random fifth of the labelled ones are left untagged. Returns the labels that those had.
        """
        with tarfile.open(export / "raw.tar.gz") as archive:
            files = (archive.extractfile(member) for member in archive if member.name.endswith(".json"))
            issues = sorted((json.load(file)["issue"] for file in files), key=lambda issue: issue["number"])
        labelled = [issue["number"] for issue in issues if issue["labels"]]
        stripped, withheld = set(random.Random(seed).sample(labelled, len(labelled) // 5)), {}
        for issue in issues:
            labels = [label["name"] for label in issue["labels"]]
            for name in labels:
                self.create_label(name)
            kept = () if issue["number"] in stripped else labels
            number = self.open_issue(issue["title"], issue["body"] or "", kept, issue["state"] == "closed")
            if issue["number"] in stripped:
                withheld[number] = set(labels)
        return withheld
