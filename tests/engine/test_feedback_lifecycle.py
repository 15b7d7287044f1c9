"""Any sequence of feedback, edits, erasures, retrainings and file operations, against a plain reference."""

import itertools
import shutil
import tempfile
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import tagwright
from tagwright.engine.edit import TagEditor
from tagwright.engine.erase import erase_user
from tagwright.storage.model import Model
from tagwright.storage.model_log import ModelLog
from tagwright.training import retrain

DATA = {"p0": {"bread"}, "p1": {"coffee", "milk"}, "p2": {"cheese", "milk"}}
AUTHORS = {"p0": "ann", "p1": "bob", "p2": "", "p3": "ann", "p4": "bob"}
TAGS = ["bread", "coffee", "cheese", "milk"]

posts = st.sampled_from(sorted(AUTHORS))
users = st.sampled_from(["ann", "bob"])
tags = st.sampled_from(TAGS)


def text_of(post):
    return f"{post}first {post}second {post}third"


def data():
    return [{"id": post, "text": text_of(post), "tags": sorted(given)} for post, given in DATA.items()]


def log_of(path):
    return Path(f"{path}.feedback")


@dataclass
class Row:
    post: str
    user: str
    accepted: list
    rejected: list
    is_revision: bool
    is_learnt: bool = False
    is_in_data: bool = False

    def posted(self):
        given = {"id": self.post, "user": self.user, "text": text_of(self.post) * self.is_revision}
        judgements = {"accepted": self.accepted, "rejected": self.rejected}
        return {name: value for name, value in given.items() if value} | judgements


@dataclass
class Reference:
    """What a model and its feedback should be, with no files."""

    rows: list = field(default_factory=list)
    edits: list = field(default_factory=list)
    trained: set = field(default_factory=lambda: set(TAGS))

    def judgements(self, post, counts=lambda row: True):
        """Return the latest judgement on each tag of a post, and the row that gave it."""
        latest = {}
        for row in (row for row in self.rows if row.post == post):
            if row.is_revision:
                latest = {tag: judgement for tag, judgement in latest.items() if not judgement[0]}
            for tag in row.accepted + row.rejected:
                latest[self.merged(tag)] = (tag in row.accepted, row)
        return {tag: accepted for tag, (accepted, row) in latest.items() if counts(row)}

    def merged(self, tag):
        for action, source, target in self.edits:
            tag = target if action == "merge" and tag == source else tag
        return tag

    def shown(self, tag):
        names = [new for action, old, new in self.edits if action == "rename" and old == self.merged(tag)]
        return names[-1] if names else self.merged(tag)

    def blocked(self):
        blocked = set()
        for action, tag, _ in self.edits:
            if action == "block":
                blocked.add(tag)
            elif action != "rename":
                blocked.discard(tag)
        return blocked

    def retrain(self):
        """Return how many posts have each tag."""
        counts = Counter()
        for post in AUTHORS:
            given = {*map(self.merged, DATA.get(post, ()))}
            judgements = self.judgements(post, lambda row: not row.is_in_data)
            now = {tag for tag in given | set(judgements) if judgements.get(tag, True)}
            counts.update(now)
            for row in (row for row in self.rows if row.post == post):
                row.is_learnt, row.is_in_data = True, post in DATA and now == given
        self.trained = set(counts)
        return counts


class Lifecycle(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.names = (
            Path(tempfile.mkdtemp()),
            (f"{number}.model" for number in itertools.count()),
        )
        self.path, self.backup = self.folder / next(self.names), None
        self.start_afresh()

    def teardown(self):
        shutil.rmtree(self.folder)

    def elsewhere(self):
        return Path(tempfile.mkdtemp(dir=self.folder)) / next(self.names)

    @rule()
    def restart(self):
        self.tagger = tagwright.load(self.path)

    @rule()
    def start_afresh(self):
        self.path.unlink(missing_ok=True)
        tagwright.train(data(), "centroid").save(self.path)
        self.reference, self.backup = Reference(), None
        self.restart()

    @rule(post=posts, tag=tags, private=st.booleans())
    def revise(self, post, tag, private):
        user = AUTHORS[post]
        self.learn(Row(post, user, [tag, *[f"private-{user}"] * bool(private and user)], [], True))

    @rule(post=posts, user=st.sampled_from(["", "ann", "bob"]), tag=tags, accept=st.booleans())
    def correct(self, post, user, tag, accept):
        if post in DATA or any(row.post == post for row in self.reference.rows):
            self.learn(Row(post, user, [tag] * accept, [tag] * (not accept), False))

    def learn(self, row):
        assert self.tagger.learn(row.posted(), row.accepted, row.rejected)
        self.reference.rows.append(row)

    @rule(action=st.sampled_from(["block", "merge", "rename"]), tag=tags, into=tags)
    def edit(self, action, tag, into):
        reference, editor = self.reference, TagEditor(self.path)
        tag, target = reference.merged(tag), reference.merged(into)
        if not {tag, target} <= {*map(reference.merged, reference.trained)}:
            return
        if action == "rename":
            target = next(self.names)
            editor.rename(reference.shown(tag), target)
        elif action == "block":
            action = "unblock" if tag in reference.blocked() else "block"
            getattr(editor, action)([reference.shown(tag)])
        elif tag == target or target in reference.blocked():
            return
        else:
            editor.merge([reference.shown(tag)], reference.shown(target))
        reference.edits.append((action, tag, target))

    @precondition(lambda self: self.reference.edits)
    @rule()
    def undo(self):
        TagEditor(self.path).undo()
        self.reference.edits.pop()

    @rule(user=users)
    def erase(self, user):
        kept = [row for row in self.reference.rows if row.user != user]
        assert erase_user(self.path, user).n_rows == len(self.reference.rows) - len(kept)
        self.reference.rows = kept
        self.reference.trained.discard(f"private-{user}")
        if self.backup:
            self.backup = self.backup[0], [row for row in self.backup[1] if row.user != user]
        assert f"private-{user}".encode() not in self.path.read_bytes() + log_of(self.path).read_bytes()

    @rule(staged=st.booleans(), meanwhile=st.sampled_from(["nothing", "revise", "edit", "erase"]))
    def retrain(self, staged, meanwhile):
        output = self.path.with_name("staged.model") if staged else self.path
        self.learn(Row("p2", "", ["cheese"], [], True))  # It brings a renamed model's log beside it.
        retrain(self.path, output, data()).save(output)
        self.check_counts(output, self.reference.retrain())
        if meanwhile == "revise":
            self.revise("p4", "milk", True)
        elif meanwhile == "edit":
            self.edit("block", "cheese", "cheese")
        elif meanwhile == "erase":
            self.erase("ann")
        output.replace(self.path)
        self.backup = None
        self.restart()

    def check_counts(self, path, counts):
        listed = {each["tag"]: each["posts"] for each in TagEditor(path).list_tags() if each["posts"]}
        if any(action == "merge" for action, _, _ in self.reference.edits):  # A post counts for each tag.
            assert set(listed) == {*map(self.reference.shown, counts)}
            self.reference.trained = {*Model.load(path).vocabulary.names}
        else:
            assert listed == {self.reference.shown(tag): count for tag, count in counts.items()}

    @rule()
    def train_over_it(self):
        tagwright.train(data(), "centroid").save(self.path)
        self.reference.trained = set(TAGS)
        for row in self.reference.rows:
            row.is_learnt = row.is_in_data = False
        self.restart()

    @rule(how=st.sampled_from(["copy", "move", "save"]))
    def carry_with_its_log(self, how):
        path = self.elsewhere()
        if how == "save":
            self.tagger.save(path)
        else:
            carry = shutil.copy if how == "copy" else shutil.move
            self.learn(Row("p2", "", ["cheese"], [], True))  # It brings a renamed model's log beside it.
            carry(self.path, path)
            carry(log_of(self.path), log_of(path))
        self.path = path
        self.restart()

    @rule()
    def rename_it_alone(self):
        self.path = self.path.replace(self.path.with_name(next(self.names)))
        self.restart()

    @rule()
    def copy_it_alone(self):
        copy = shutil.copy(self.path, self.elsewhere())
        suggested = {hit.tag for hit in tagwright.load(copy).complete("", 100)}
        assert suggested == self.names_of(self.reference.trained)
        if any(row.is_learnt for row in self.reference.rows):
            with pytest.raises(tagwright.FeedbackError, match="would forget it"):
                retrain(copy, copy, data())

    @rule()
    def back_up_the_log(self):
        if log_of(self.path).exists():
            self.backup = log_of(self.path).read_bytes(), deepcopy(self.reference.rows)

    @precondition(lambda self: self.backup)
    @rule()
    def restore_the_log(self):
        """The rows since the backup are lost, but no edit is, and no erased row returns."""
        log_of(self.path).write_bytes(self.backup[0])
        self.reference.rows = self.reference.rows[: len(self.backup[1])]
        self.restart()

    def names_of(self, tags):
        reference = self.reference
        return {reference.shown(tag) for tag in tags if reference.merged(tag) not in reference.blocked()}

    @invariant()
    def the_log_has_every_row(self):
        with ModelLog(Model.load(self.path), self.path).begin_read() as reader:
            found = [row.posted for _, _, row in reader.all_rows()] if reader else []
        assert found == [row.posted() for row in self.reference.rows]
        assert self.tagger.info()["feedback"] == sum(not row.is_learnt for row in self.reference.rows)

    @invariant()
    def just_the_tags_in_use_are_offered(self):
        reference = self.reference
        pending = [reference.judgements(post, lambda row: not row.is_learnt) for post in AUTHORS]
        accepted = {tag for judgements in pending for tag, is_accepted in judgements.items() if is_accepted}
        assert {hit.tag for hit in self.tagger.complete("", 100)} == self.names_of(
            reference.trained | accepted
        )

    @invariant()
    def the_latest_row_wins_in_every_process(self):
        reference, fresh = self.reference, tagwright.load(self.path)
        for post in AUTHORS:
            scores = dict(self.tagger.suggest(text_of(post), k=100))
            assert scores == pytest.approx(dict(fresh.suggest(text_of(post), k=100)))
            revisions = [row for row in reference.rows if row.post == post and row.is_revision]
            first = next(
                (at for at, row in enumerate(reference.rows) if revisions and row is revisions[0]), None
            )
            voting = {id(row) for row in reference.rows[first:] if revisions and not row.is_learnt}
            for tag, accepted in reference.judgements(
                post, lambda row, voting=voting: id(row) in voting
            ).items():
                for name in self.names_of([tag]):
                    assert (scores.get(name, 0) > 0.5) == accepted


TestLifecycle = Lifecycle.TestCase
TestLifecycle.settings = settings(
    max_examples=20,
    stateful_step_count=30,
    deadline=None,
    derandomize=True,
    database=None,
    phases=[Phase.generate],
)
