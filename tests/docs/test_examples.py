"""Runs the manual's shell and Python examples, page by page, and checks the output that they show.

A block that cannot run here follows a comment that gives the reason: `<!-- not run: reason -->`.
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.encoders import tiny_encoder
from tests.media import media_for, tiny_vision_encoder

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w+)\n((?s:.*?))^```$", re.MULTILINE)
SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:subject><rdf:Bag><rdf:li>{}</rdf:li></rdf:Bag>
</dc:subject></rdf:Description></rdf:RDF></x:xmpmeta>"""


def examples_in(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(kind, code) for skip, kind, code in blocks if not skip and kind in ("sh", "python", "text")]


# tests/docs/test_extending.py runs the examples of that page, which are modules.
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if examples_in(page) and page.name != "extending.md"
]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A working directory with the files that the pages assume, and `tagwright` on the path."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    keyworded, new = tmp_path / "Pictures" / "keyworded", tmp_path / "Pictures" / "new"
    keyworded.mkdir(parents=True)
    new.mkdir()
    for tag in ("lake", "forest", "beach"):
        for folder in (keyworded, new):
            (folder / f"{tag}.jpg").write_bytes(media_for(tag)["image"])
        (keyworded / f"{tag}.jpg.xmp").write_text(SIDECAR.format(tag))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("TAGWRIGHT_TOKEN", raising=False)


@pytest.mark.usefixtures("checkout")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_run_and_print_what_the_page_shows(page):
    address = output = ""
    with ExitStack() as servers:
        for kind, code in examples_in(page):
            code = without_downloads(code).replace("http://127.0.0.1:8000", address)
            if kind == "text":
                assert set(without_numbers(code)) <= set(without_numbers(output)), output
            elif kind == "python":
                output = run(sys.executable, "-c", code)
            else:
                code, _, models = code.partition("tagwright serve ")
                output = run("bash", "-euc", code.replace("curl ", "curl --silent --fail-with-body "))
                if models:
                    address = serve(models.split(), servers)


def without_downloads(code):
    if "--encoder" in code:
        code = code.replace("sentence-transformers/all-MiniLM-L6-v2", tiny_encoder())
        code = code.replace("--encoder auto", f"--encoder {tiny_encoder()}")
    if "-o photos.model" in code:
        code = code.replace(
            "-o photos.model", f"-o photos.model --set vision_encoder={tiny_vision_encoder()}"
        )
    return code


def without_numbers(text):
    """Scores differ a little between processors."""
    return [" ".join(re.sub(r"[\d.]+", "0", line).split()) for line in text.splitlines()]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"
    return done.stdout


def serve(models, servers):
    """Start the service on a free port, and return its address."""
    command = ["tagwright", "serve", *models, "--port", "0"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    servers.enter_context(server)
    servers.callback(server.terminate)
    return next(found[0] for line in server.stdout if (found := re.search(r"http://127.0.0.1:\d+", line)))
