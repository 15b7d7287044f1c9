import os
import socket
import threading
from urllib.request import urlopen

import pytest

import tagwright
from tagwright.cli.app import run
from tagwright.errors import DataError
from tagwright.io.schema import ReadOptions
from tagwright.server.watch_metrics import serve_metrics
from tagwright.tools.apply import apply as apply_module
from tagwright.tools.apply.apply import Job
from tagwright.tools.apply.undo import undo
from tagwright.tools.apply.watch import watch
from tests.tools.apply.conftest import TOPICS


def start(place, model=None, **options):
    return watch(Job(place, ReadOptions(), model, write=True, threshold=0.5, k=1, **options), 0.001)


def list_added(result):
    return {change.id: [hit.tag for hit in change.added] for change in result}


def test_a_new_note_is_tagged_and_a_removed_tag_stays_off(notes, tagger):
    rounds = start(notes, tagger)
    assert list_added(next(rounds)) == {"cup.md": ["coffee"], "loaf.md": ["bread"]}
    assert not next(rounds)
    assert next(rounds) is None
    (notes / "cup.md").write_text("A cup of espresso with a fine grind\n")
    (notes / "new.md").write_text("This dough gives a thin crust\n")
    result = next(rounds)
    assert list_added(result) == {"new.md": ["bread"]}
    assert result.kept.by_tag == {"coffee": (0, 1), "bread": (1, 1)}


def test_a_persons_own_tag_stays_off_once_they_remove_it(notes, tagger):
    (note := notes / "own.md").write_text("---\ntags: [bread]\n---\nThis dough gives a thin crust\n")
    rounds = start(notes, tagger)
    next(rounds)
    note.write_text("This dough gives a thin crust\n")
    assert not next(rounds)
    assert not next(start(notes, tagger))


def test_only_an_error_in_the_first_round_ends_it(notes, tagger):
    with pytest.raises(DataError):
        next(start(notes / "missing", tagger))
    rounds = start(notes, tagger)
    next(rounds)
    notes.rename(moved := notes.with_name("moved"))
    assert isinstance(next(rounds), DataError)
    moved.rename(notes)
    (notes / "new.md").write_text("This dough gives a thin crust\n")
    assert list_added(next(rounds)) == {"new.md": ["bread"]}


def test_a_note_that_cannot_be_read_holds_up_no_other(notes, tagger, caplog):
    rounds = start(notes, tagger)
    next(rounds)
    (notes / "bad.md").write_text("---\ntags: [\n---\nA loaf\n")
    (notes / "new.md").write_text("This dough gives a thin crust\n")
    assert list_added(next(rounds)) == {"new.md": ["bread"]}
    assert "bad.md" in caplog.text
    (notes / "bad.md").write_text("Which grind for a cup of espresso\n")
    assert list_added(next(rounds)) == {"bad.md": ["coffee"]}


def test_what_is_undone_meanwhile_stays_so_until_the_next_start(notes, tagger):
    rounds = start(notes, tagger)
    added = list_added(next(rounds))
    next(rounds)
    undo(notes)
    assert not next(rounds)
    assert list_added(next(start(notes, tagger))) == added


def test_the_limit_holds_for_each_round(notes, tagger):
    rounds = start(notes, tagger, limit=1)
    assert [(len(result), result.n_left) for result in (next(rounds), next(rounds))] == [(1, 1), (1, 0)]


def test_a_new_model_file_is_loaded_and_a_damaged_one_is_not(notes, tagger, tmp_path):
    tagger.copy_in_memory().save(path := tmp_path / "site.model")
    rounds = start(notes, path)
    next(rounds)
    (tmp_path / "damaged").write_text("no model")
    os.replace(tmp_path / "damaged", path)  # noqa: PTH105
    (notes / "first.md").write_text("This dough gives a thin crust\n")
    assert list_added(next(rounds)) == {"first.md": ["bread"]}
    posts = [
        {"text": f"{words} {n}", "tags": [f"new-{tag}"]} for tag, words in TOPICS.items() for n in range(9)
    ]
    tagwright.train(posts, "label-tree").save(path, overwrite=True)
    (notes / "second.md").write_text("Which grind for a cup of espresso\n")
    assert list_added(next(rounds)) == {"second.md": ["new-coffee"]}


@pytest.mark.parametrize("allow_worse", [False, True])
def test_it_retrains_once_enough_posts_have_changed(notes, tagger, monkeypatch, allow_worse):
    calls, threads = [], []

    def find_model(place, posts, *_, guarded, **running):
        calls.append((sum(map(bool, posts.tag_lists())), guarded))
        threads.append(threading.current_thread())
        return tagger

    monkeypatch.setattr(apply_module, "find_model", find_model)
    before, rounds = set(threading.enumerate()), start(notes, allow_worse=allow_worse)
    for number in range(6):
        next(rounds)
        (notes / f"{number}.md").write_text(f"---\ntags: [tea]\n---\nGreen leaves {number}\n")
    for thread in set(threading.enumerate()) - before:
        if thread.daemon:
            thread.join(10)
    assert calls == [(2, not allow_worse), (7, not allow_worse)]
    assert threads[1] is not threading.current_thread()


def test_metrics_count_the_kept_tags_and_the_failures(notes, tagger):
    tagwright.apply(notes, tagger, write=True, threshold=0.5, k=1)
    (notes / "cup.md").write_text("A cup of espresso with a fine grind\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with serve_metrics(port) as record:
        record(next(start(notes, tagger)))
        record(DataError("down"))
        lines = urlopen(f"http://127.0.0.1:{port}/metrics").read().decode().splitlines()
    assert {
        'tagwright_added_tags_by_tag{state="kept",tag="bread"} 1.0',
        'tagwright_added_tags_by_tag{state="removed",tag="coffee"} 1.0',
        "tagwright_watch_failures_total 1.0",
    } <= set(lines)
    assert sum(line.startswith("tagwright_added_tags_by_month{") for line in lines) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--watch 0", "such as 60"),
        ("--watch nan", "such as 60"),
        ("--watch 1 -o a.csv", "use --json"),
        ("--metrics-port 9000", "add --watch"),
        ("--watch 1 --metrics-port 70000", "from 1 to 65535"),
        ("--limit 0", "1 or more"),
    ],
)
def test_options_that_make_no_sense_are_refused(notes, capsys, options, message):
    assert run(["apply", str(notes), *options.split()]) == 2
    assert message in capsys.readouterr().err
