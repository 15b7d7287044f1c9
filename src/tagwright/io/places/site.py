"""A live site as a place: its posts as the mirror has them, with the tags that say what they are about."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from tagwright.core.runtime import Progress, no_progress
from tagwright.core.vocabulary import tag_key
from tagwright.errors import SettingsError
from tagwright.io.columns import parse_posts
from tagwright.io.inputs import Input, ReadReport, Record, quote
from tagwright.io.markup import PlainText, strip_html
from tagwright.io.places.base import Place
from tagwright.io.schema import ReadOptions
from tagwright.io.sites.base import LabelEvent, SitePost, SiteTag, format_time
from tagwright.io.sites.labels import WORKFLOW_VARIABLE, is_by_bot, is_workflow_label
from tagwright.io.sites.mirror import Entry, Mirror


class SitePlace(Place):
    """The issues, pull requests or published posts of a site, oldest first. Making one fetches the changes.

    Attributes:
        mirror: The copy of the site.
        site: Its API.
        posts: Its posts, without workflow labels and without those that bots have added.
        entries: What the mirror has of each post.
        creates_tags: Whether a tag that the site lacks may be made.
    """

    def __init__(
        self, mirror: Mirror, options: ReadOptions, quiet: bool = False, progress: Progress | None = None
    ) -> None:
        self.mirror, self.site, self.options, self.creates_tags = mirror, mirror.site, options, False
        self.report = ReadReport(self.site.address.name, unit="record", format=self.site.name)
        if options.tag_separator or {"id", "tags"} & {*(options.columns or ())}:
            raise SettingsError(f"{self.report.name} has its own ids and tags; leave out the option for them")
        mirror.sync(progress or no_progress)
        self._revision = mirror.revision
        entries = [entry for _, entry in sorted(mirror.entries.items()) if entry.post.state != "hidden"]
        events = sorted((each for entry in entries for each in entry.events), key=lambda each: -each.time)
        self._first_uses = {tag_key(event.tag): event.time for event in events}
        self._listed_keys = {tag_key(tag.name) for tag in mirror.tags.values()}
        origin = Input(self.report, options)
        origin.quiet = quiet
        [(self.posts, _)] = parse_posts(origin, enumerate(self._make_records(origin, entries), 1))
        self.entries = [entries[line - 1] for line in origin.post_lines]
        self._index_tags()

    def list_taggable_rows(self, closed: bool = False) -> Sequence[int]:
        states = ("open", "closed") if closed else ("open",)
        rows = [row for row, entry in enumerate(self.entries) if entry.post.state in states]
        return sorted(rows, key=lambda row: (self.entries[row].post.created, row), reverse=True)

    def check_tag(self, row: int, tag: str) -> str | None:
        if self._is_workflow_label(tag):
            return "it is a workflow label"
        if (found := self.find_tag(tag)) is None:
            if not self.creates_tags:
                return "the site has no such tag; make it there, or give --new-tags"
            return "it is too long for the site" if len(tag) > self.site.max_tag_length else None
        for other in self.list_tags(self.entries[row].post):
            if found.scope and other.scope == found.scope and other.id != found.id:
                return f"it would take {quote(other.name)} off"
        return "it is archived" if found.is_archived else None

    def is_outdated(self, new_posts: bool = False) -> bool:
        self.mirror.sync()
        return self.mirror.revision != self._revision

    def refresh_tags(self) -> None:
        self.mirror.refresh_tags()
        self._index_tags()

    def _index_tags(self) -> None:
        tags = self.mirror.tags.values()
        self._tags_by_name = {tag_key(tag.name): tag for tag in tags} | {tag.name: tag for tag in tags}

    def find_tag(self, name: str) -> SiteTag | None:
        return self._tags_by_name.get(name) or self._tags_by_name.get(tag_key(name))

    def list_tags(self, post: SitePost) -> list[SiteTag]:
        """Return all of a post's tags under their present names, without any that the site has deleted."""
        listed = self.mirror.tags
        return [listed[tag.id] for tag in post.tags if tag.id in listed]

    def find_present_keys(self, event: LabelEvent) -> set[str]:
        """Return the keys that an event's label may have now.

        If its name is no longer on the site, it may have become any label whose name was not yet in use.
        """
        key = tag_key(event.tag)
        if not self.site.knows_tags_by_name or key in self._listed_keys or is_workflow_label(event.tag):
            return {key}
        return {key, *(new for new in self._listed_keys if self._first_uses.get(new, math.inf) >= event.time)}

    def list_peoples_tags(self, entry: Entry) -> list[str]:
        """Return the names of a post's tags, without workflow labels and those that a bot added last."""
        events = sorted(entry.events, key=lambda event: event.id)
        added = [event for event in events if event.is_added]
        by_bot = {key: True for event in filter(is_by_bot, added) for key in self.find_present_keys(event)}
        by_bot |= {tag_key(event.tag): is_by_bot(event) for event in added}
        names = (tag.name for tag in self.list_tags(entry.post))
        return [name for name in names if not (self._is_workflow_label(name) or by_bot.get(tag_key(name)))]

    def _is_workflow_label(self, name: str) -> bool:
        return self.site.has_history and is_workflow_label(name)

    def _make_records(self, origin: Input, entries: list[Entry]) -> Iterator[Record]:
        left_out: Counter[str] = Counter()
        for entry in entries:
            post, names = entry.post, self.list_peoples_tags(entry)
            left_out.update(tag.name for tag in self.list_tags(post) if tag.name not in names)
            yield {
                "id": str(post.id),
                "title": post.title,
                "text": PlainText(strip_html(post.text, is_markdown=self.site.has_history)),
                "tags": names,
                "user": post.user,
                "time": format_time(post.created),
            }
        if workflow := set(filter(self._is_workflow_label, left_out)):
            listed = ", ".join(map(quote, sorted(workflow)))
            origin.note(
                f"workflow labels are left out: {listed}; to change the list, set {WORKFLOW_VARIABLE}"
            )
        if n_by_bots := sum(count for name, count in left_out.items() if name not in workflow):
            origin.note(f"labels that bots have added are left out: {n_by_bots:,}")
