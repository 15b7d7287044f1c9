"""`python -m tests.servers`: run Gitea and WordPress with the example posts, until Ctrl-C."""

import contextlib
import json
import shlex
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.servers import gitea, wordpress

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "cooking.jsonl"


def start_gitea(stack, folder, posts):
    if not gitea.find_gitea():
        return print(gitea.MISSING, file=sys.stderr)
    server = stack.enter_context(gitea.Gitea(folder / "gitea"))
    for post in posts:
        server.repository.open_issue(post["title"], post["text"], post["tags"])
    print(f"Gitea is at {server.url}; sign in as {gitea.MAINTAINER} with the password {server.password}")
    return server


def start_wordpress(stack, folder, posts):
    if not wordpress.is_installed():
        return print(wordpress.MISSING, file=sys.stderr)
    server = stack.enter_context(wordpress.WordPress(folder / "wordpress"))
    server.insert_posts(posts)
    print(f"WordPress's REST API is at {server.url}/?rest_route=/wp/v2/posts")
    return server


def main() -> int:
    posts = [json.loads(line) for line in EXAMPLES.read_text(encoding="utf-8").splitlines()]
    posts = [post | {"tags": []} if number % 5 == 4 else post for number, post in enumerate(posts)]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        folder, n_running = Path(stack.enter_context(TemporaryDirectory())), 0
        for start in (start_gitea, start_wordpress):
            if server := start(stack, folder, posts):
                variables = (f"{name}={shlex.quote(value)}" for name, value in server.environment.items())
                print(f"    export {' '.join(variables)}\n    tagwright apply {server.address}\n")
                n_running += 1
        if not n_running:
            return 1
        print("Ctrl-C stops them and deletes their data.", flush=True)
        signal.pause()
    return 0


if __name__ == "__main__":
    sys.exit(main())
