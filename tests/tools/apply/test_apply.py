import json

import pytest

import tagwright
from tagwright.cli.app import run
from tagwright.errors import DataError, SettingsError
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions
from tagwright.tools.apply import file_plan, place_model
from tagwright.tools.apply.collection import FileCollection
from tagwright.tools.apply.undo import undo


@pytest.fixture
def apply(notes, tagger):
    def call(**options):
        changes = tagwright.apply(notes, tagger, **{"write": True, "threshold": 0.5} | options)
        return {change.id: [hit.tag for hit in change.added] for change in changes}

    return call


def read_files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def read_tags(folder):
    posts = read_posts(folder)
    return dict(zip(posts.strings("id"), posts.tag_lists(), strict=True))


def learnt_tags(folder):
    posts = FileCollection(folder, ReadOptions()).with_peoples_tags()
    return dict(zip(posts.strings("id"), posts.tag_lists(), strict=True))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


BOTH = {"loaf.md": ["bread"], "cup.md": ["coffee"]}


def test_nothing_changes_without_write_or_in_a_second_run(notes, apply):
    before = read_files(notes)
    assert apply(write=False) == BOTH
    assert read_files(notes) == before
    assert not (notes / ".tagwright").exists()
    (notes / "loaf.md").chmod(0o640)
    assert apply() == BOTH
    assert (
        notes / "loaf.md"
    ).read_text() == "---\ntitle: Mine\ntags: [bread]\n---\nMy loaf has a hard crust\n"
    assert (notes / "loaf.md").stat().st_mode & 0o777 == 0o640
    after, journal = read_files(notes), read_files(notes / ".tagwright")
    assert apply() == apply(all=True) == {}
    assert (read_files(notes), read_files(notes / ".tagwright")) == (after, journal)


def test_all_adds_to_tagged_posts_and_removes_nothing(notes, apply):
    edit(notes / "loaf.md", "title: Mine", "tags: [mine]")
    assert "loaf.md" not in apply()
    assert apply(all=True) == {"loaf.md": ["bread"]}
    assert read_tags(notes)["loaf.md"] == ("mine", "bread")


def test_its_own_tags_are_learnt_only_once_a_person_has_edited_the_posts_tags(notes, apply):
    apply()
    (notes / "loaf.md").rename(notes / "renamed.md")
    edit(notes / "cup.md", "fine", "coarse")
    assert learnt_tags(notes)["renamed.md"] == learnt_tags(notes)["cup.md"] == ()
    assert (
        tagwright.train(notes, "mp").info()["posts"]
        == tagwright.train(notes.parent, "mp").info()["posts"]
        == 2
    )
    edit(notes / "renamed.md", "[bread]", "[bread, rye]")
    assert learnt_tags(notes)["renamed.md"] == ("bread", "rye")


def test_a_model_is_not_scored_on_its_own_tags(notes, tagger, apply):
    before = tagger.evaluate(notes)
    assert apply()
    assert tagger.evaluate(notes) == before


def test_a_removed_tag_never_returns_even_after_a_rename_or_an_undo(notes, tagger, apply):
    apply()
    edit(notes / "loaf.md", "tags: [bread]\n", "")
    (notes / "loaf.md").rename(notes / "renamed.md")
    [(name, reason)] = tagwright.apply(notes, tagger, threshold=0.5).notes
    assert (name, "removed or rejected before" in reason) == ("renamed.md", True)
    undo(notes)
    assert apply() == {"cup.md": ["coffee"]}


def test_undo_restores_every_byte_run_by_run(notes, apply):
    first = read_files(notes)
    apply()
    (notes / "crust.md").write_bytes(b"\xef\xbb\xbfCrust and dough\r\n")
    second = read_files(notes)
    assert apply() == {"crust.md": ["bread"]}
    undo(notes)
    assert read_files(notes) == second
    (notes / "crust.md").unlink()
    undo(notes)
    assert read_files(notes) == first
    with pytest.raises(DataError, match="no run to undo"):
        undo(notes)


def test_undo_keeps_later_edits(notes, apply):
    before = read_files(notes)
    apply()
    edit(notes / "loaf.md", "[bread]\n---\nMy", "[bread, rye]\n---\nOur")
    (notes / "cup.md").rename(notes / "mug.md")
    undo(notes)
    assert (
        notes / "loaf.md"
    ).read_text() == "---\ntitle: Mine\ntags: [rye]\n---\nOur loaf has a hard crust\n"
    assert (notes / "mug.md").read_bytes() == before["cup.md"]


def test_a_file_that_changed_since_it_was_read_is_skipped(notes, tagger, apply, monkeypatch):
    append = FileCollection.append

    def edit_meanwhile(self, events):
        append(self, events)
        (notes / "loaf.md").write_text("A new loaf with a crust\n")

    with monkeypatch.context() as patch:
        patch.setattr(FileCollection, "append", edit_meanwhile)
        changes = tagwright.apply(notes, tagger, write=True, threshold=0.5)
    assert [change.id for change in changes] == ["cup.md"]
    assert "changed since it was read" in dict(changes.notes)["loaf.md"]
    assert apply() == {"loaf.md": ["bread"]}


def test_links_out_of_the_folder_and_read_only_files_are_left_alone(notes, apply):
    outside = (notes / "loaf.md").rename(notes.parent / "outside.md")
    (notes / "loaf.md").symlink_to(outside)
    (notes / "cup.md").chmod(0o444)
    before = read_files(notes)
    assert apply() == {}
    assert read_files(notes) == before


@pytest.mark.parametrize("n_written", [0, 1, 2])
@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.parametrize("then_undo", [False, True])
def test_an_interrupted_run_can_be_finished_or_undone(
    notes, apply, monkeypatch, n_written, then_undo, is_killed
):
    before, write, written = read_files(notes), file_plan._write_file, []

    def write_some(collection, file):
        if len(written) < n_written:
            written.append(write(collection, file))
        if len(written) == n_written:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(file_plan, "_write_file", write_some)
        with pytest.raises(KeyboardInterrupt):
            apply()
    if is_killed:  # The last line is then cut short.
        journal = notes / ".tagwright" / "journal.jsonl"
        journal.write_bytes(journal.read_bytes()[:-9])
    if then_undo and (n_written or is_killed):
        undo(notes)
        assert read_files(notes) == before
    assert len(apply()) == (2 if then_undo else 2 - n_written)
    assert learnt_tags(notes)["loaf.md"] == learnt_tags(notes)["cup.md"] == ()


def test_it_learns_from_the_place_and_again_only_when_the_posts_change(notes, monkeypatch, cache):
    trainings, train = [], place_model.train
    monkeypatch.setattr(
        place_model, "train", lambda *given, **named: trainings.append(1) or train(*given, **named)
    )
    changes = tagwright.apply(notes, write=True, threshold=0, k=1)
    assert {change.id: [hit.tag for hit in change.added] for change in changes} == BOTH
    tagwright.apply(notes, all=True)
    assert len(trainings) == 1
    edit(notes / "bread.md", "[bread]", "[rye]")
    tagwright.apply(notes, all=True)
    assert (len(trainings), len(list(cache.glob("places/*.model")))) == (2, 1)


def test_it_says_why_a_post_gets_nothing(notes, tagger):
    notes_by_name = dict(tagwright.apply(notes, tagger, threshold=1).notes)
    assert notes_by_name["loaf.md"].startswith("its best tag, 'bread', scores 0.")
    reason = dict(tagwright.apply(notes, tagger).notes)["loaf.md"]
    assert "cannot tell when it is sure; give --threshold, or use auto" in reason
    with pytest.raises(SettingsError, match="give one of them"):
        tagwright.apply(notes, tagger, threshold=0.5, precision=0.9)


def test_the_commands_print_a_diff_json_or_a_table(notes, tagger, tmp_path, capsys):
    tagger.save(tmp_path / "m.model")
    options = ["--model", str(tmp_path / "m.model"), "--threshold", "0.5"]
    assert run(["apply", str(notes), *options]) == 0
    assert "+++ b/loaf.md\n@@ -2,0 +3,1 @@\n+tags: [bread]\n" in capsys.readouterr().out
    assert run(["apply", str(notes), *options, "--json", "--write"]) == run(["undo", str(notes)]) == 0
    first = json.loads(capsys.readouterr().out.splitlines()[0])
    assert (first["id"], first["added"][0].keys()) == ("cup.md", {"tag", "score"})
    (tmp_path / "posts.txt").write_text("__label__bread dough\nloaf crust\n")
    assert run(["apply", str(tmp_path / "posts.txt"), *options, "--write"]) == 2
    assert "give -o tags.csv" in capsys.readouterr().err
    assert run(["apply", str(tmp_path / "posts.txt"), *options, "-o", str(tmp_path / "new.csv")]) == 0
    assert read_posts(tmp_path / "new.csv").tag_lists() == [("bread",)]


def test_undo_reads_as_the_run_did(tagger, saved):
    path = saved("id,text,tags,mine\n1,loaf crust,bread,\n2,x,y,z\n", "posts.csv")
    tagwright.apply(path, tagger, write=True, threshold=0.5, columns={"tags": "mine"})
    path.write_text(path.read_text() + "3,a,b,c\n")
    undo(path)
    assert path.read_text() == "id,text,tags,mine\n1,loaf crust,bread,\n2,x,y,z\n3,a,b,c\n"


def test_undo_tries_again_for_a_note_that_it_could_not_read(notes, apply):
    apply()
    edit(notes / "loaf.md", "Mine", "Mine: broken")
    undo(notes)
    edit(notes / "loaf.md", "Mine: broken", "Mended")
    undo(notes)
    assert read_tags(notes)["loaf.md"] == read_tags(notes)["cup.md"] == ()


def test_another_programs_header_is_not_pushed_down(notes, apply):
    (notes / "loaf.md").write_text("Title: Rye\nTags: mine\n\nA loaf with a crust\n")
    assert "loaf.md" not in apply()


def test_undo_leaves_the_tags_of_another_note_under_the_same_name(notes, apply):
    apply()
    (notes / "loaf.md").write_text("---\ntags: [bread]\n---\nSomething quite different\n")
    assert "a different post" in next(iter(undo(notes).problems.values()))
    assert (read_tags(notes)["loaf.md"], read_tags(notes)["cup.md"]) == (("bread",), ())


def test_a_run_on_the_folder_above_confirms_no_tag(notes, tagger, apply):
    apply()
    tagwright.apply(notes.parent, tagger, write=True, all=True, threshold=0)
    assert read_tags(notes)["loaf.md"] == ("bread", "coffee")
    assert learnt_tags(notes)["loaf.md"] == learnt_tags(notes.parent)["notes/loaf.md"] == ()


def test_a_renamed_table_keeps_its_history(tagger, saved):
    path = saved("id,text,tags\n1,loaf crust,\n2,espresso grind,\n3,x,mine\n", "posts.csv")
    tagwright.apply(path, tagger, write=True, threshold=0.5)
    edit(path, "bread", "")
    path = path.rename(path.with_name("renamed.csv"))
    assert learnt_tags(path) == {"1": (), "2": (), "3": ("mine",)}
    assert not tagwright.apply(path, tagger, threshold=0.5)
