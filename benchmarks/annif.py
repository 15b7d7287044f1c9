"""Annif, as a peer of the service: an ensemble of Omikuji's Bonsai and MLLM, served by uvicorn."""

import json
import os
import socket
from pathlib import Path
from urllib.parse import quote, urlencode

from benchmarks.corpus import Corpus, Post, documents, read_posts
from benchmarks.peers import annif_python
from benchmarks.processes import execute
from benchmarks.report import say
from benchmarks.serving import HOST, Client, Server, wait_until

_PROJECTS = """
[DEFAULT]
language = en
analyzer = snowball(english)
vocab = tags

[bonsai]
backend = omikuji
cluster_balanced = False
cluster_k = 100
max_depth = 3

[mllm]
backend = mllm

[ensemble]
backend = ensemble
sources = bonsai,mllm
"""
_MLLM_POSTS = 3000
"""MLLM only learns how far to trust a match, so it gets no more posts than this."""
_PUNKT_FILES = ("abbrev_types.txt", "collocations.tab", "ortho_context.tab", "sent_starters.txt")


class Annif:
    """Annif in an environment of its own under `peers`. It is trained once, and its models are kept there."""

    def __init__(self, peers: Path, corpus: Corpus, threads: int) -> None:
        self.python = annif_python(peers)
        self._folder = peers / "annif-projects" / corpus.folder.name
        self.variables = {
            "ANNIF_PROJECTS": str(self._folder / "projects.cfg"),
            "ANNIF_DATADIR": str(self._folder / "data"),
            "NLTK_DATA": str(self._folder),
        }
        if not (done := self._folder / "trained").exists():
            say(f"Training Annif in {self._folder}")
            self._train(read_posts(corpus.file("train")), threads)
            done.touch()

    def _train(self, posts: list[Post], threads: int) -> None:
        # Annif would download NLTK's model of sentence ends. An empty one only knows no abbreviations.
        punkt = self._folder / "tokenizers" / "punkt_tab" / "english"
        punkt.mkdir(parents=True, exist_ok=True)
        for name in _PUNKT_FILES:
            (punkt / name).touch()
        Path(self.variables["ANNIF_PROJECTS"]).write_text(_PROJECTS)

        uris = {tag: f"http://example.org/{quote(tag)}" for post in posts for tag in post["tags"]}
        tags_file, posts_file = self._folder / "tags.tsv", self._folder / "posts.jsonl"
        tags_file.write_text("".join(f"<{uri}>\t{tag.replace('-', ' ')}\n" for tag, uri in uris.items()))
        with posts_file.open("w") as file:
            for post, text in zip(posts, documents(posts), strict=True):
                subjects = [{"uri": uris[tag]} for tag in post["tags"]]
                print(json.dumps({"text": text, "subjects": subjects}), file=file)

        settings = [f"{name}={value}" for name, value in self.variables.items()]
        annif = ["env", *settings, self.python.with_name("annif")]
        execute([*annif, "load-vocab", "tags", tags_file, "--language", "en", "--force"], threads)
        execute([*annif, "train", "bonsai", posts_file, f"--jobs={threads}"], threads)
        execute([*annif, "train", "mllm", posts_file, "--jobs=1", f"--docs-limit={_MLLM_POSTS}"], threads)


class AnnifClient(Client):
    def suggest(self, post: Post) -> int:
        form = urlencode({"text": documents([post])[0], "limit": 5}).encode()
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return self._send("/v1/projects/ensemble/suggest", form, headers)[0]


class AnnifServer(Server):
    def __init__(self, annif: Annif, workers: int) -> None:
        uvicorn = [annif.python, "-m", "uvicorn", "--factory", "annif:create_cx_app", "--no-access-log"]
        options = ["--host", HOST, "--port", "0", "--workers", str(workers)]
        self._start([*uvicorn, *options], os.environ | annif.variables)
        # It names its port before any worker listens.
        wait_until(lambda: self.has_ended() or self._is_listening())

    def client(self) -> Client:
        return AnnifClient(self.port)

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0
