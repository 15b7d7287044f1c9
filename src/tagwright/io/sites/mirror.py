"""A copy of a site's posts, tags and label histories, so that a run fetches only what has changed.

It is a SQLite file in the cache, and is fetched anew if it is deleted or damaged. Each page is saved together
with the query for the next one, so an interrupted fetch goes on where it stopped.
"""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager

from pydantic import BaseModel

from tagwright.core.cache import get_cache_folder
from tagwright.core.files import lock_folder
from tagwright.core.runtime import Progress, no_progress
from tagwright.errors import DataError
from tagwright.io.sites.base import LabelEvent, Query, Site, SitePost, SiteTag, iter_pages
from tagwright.io.sites.client import SiteError

_FILE_NAME = "mirror-1.sqlite"
_MAX_AGE = 7 * 24 * 3600
"""Some deletions and edits show in no list of changes, so all posts are listed again after this long."""
_MIN_POSTS_FOR_EVENT_LIST, _MIN_SHARE_FOR_EVENT_LIST = 20, 0.2
_MAX_LAG_TO_WAIT = 5


class Entry(BaseModel):
    """A post in the copy.

    Attributes:
        events: Its label events, which are complete if it `has_history`.
        lost_tags: On a site that keeps no history, the ids of the tags that it had earlier and lacks now.
        listed: The number of the last full listing that had it.
    """

    post: SitePost
    events: list[LabelEvent] = []
    has_history: bool = False
    lost_tags: list[int] = []
    listed: int = 0


class _Listing(BaseModel):
    """A list that is being fetched.

    Attributes:
        since: The time of the oldest change that it has, or None if it has all posts.
        query: The query for its next page.
        previous: The query for the page before that.
        total: Its length at that page, if the site says so.
        page_size: The length of its longest page.
        started: The server's time at its first page.
    """

    since: float | None = None
    query: Query = {}
    previous: Query = {}
    total: int | None = None
    page_size: int = 0
    started: float = 0


class _State(BaseModel):
    """How far the copy has got.

    Attributes:
        revision: Counts the changes.
        since: Every change before this time is in the copy.
        n_listings: Counts the listings of all posts.
        listed: When the last of those began.
        n_unlisted: How many more posts the site counted then than it listed.
        shared_tags: The organisation's labels, each as its list, a post or an event has last shown it.
        has_old_tags: Whether posts have changed since all the tags were listed.
    """

    revision: int = 0
    since: float | None = None
    n_listings: int = 0
    listed: float = 0
    n_unlisted: int = 0
    posts: _Listing | None = None
    events: _Listing | None = None
    tags: dict[int, SiteTag] = {}
    shared_tags: dict[int, SiteTag] = {}
    has_old_tags: bool = True


class Mirror:
    """One site's copy. Processes may share its file.

    Attributes:
        entries: Every post, by its id.
    """

    def __init__(self, site: Site) -> None:
        self.site, self._path = site, get_cache_folder() / "sites" / site.address.slug / _FILE_NAME
        self.entries: dict[int, Entry] = {}
        self._state, self._saved_state = _State(), ""
        self._unsaved: set[int] = set()

    @property
    def revision(self) -> int:
        return self._state.revision

    @property
    def tags(self) -> dict[int, SiteTag]:
        """The tags that the site lists, and those of its organisation, by id."""
        shared, listed = self._state.shared_tags, self._state.tags
        return shared | listed if shared else listed

    def sync(self, progress: Progress = no_progress) -> None:
        """Fetch what has changed. If nothing has, that takes at most three requests."""
        with self._open():
            revision, state = self.revision, self._state
            with progress("Fetching posts", None) as advance:
                if state.posts:
                    try:
                        self._fetch_posts(state.posts, advance)
                    except SiteError as error:
                        if error.status not in (400, 422):  # The saved page may have expired.
                            raise
                self._fetch_changes(advance)
                n_unlisted = self._count_unlisted()
                is_old = self.revision != revision and self.site.client.server_time > state.listed + _MAX_AGE
                if is_old or n_unlisted != state.n_unlisted:
                    self._fetch_posts(_Listing(), advance)
                    state.n_unlisted = self._count_unlisted()
            self._fetch_tags()
            self._fetch_histories(progress)

    def refresh(self, post: SitePost) -> Entry | None:
        """Fetch one post and its history again. Return None if it has been deleted or moved."""
        with self._open():
            events = self.site.fetch_history(post.id)
            fresh = self.site.fetch_post(post.id)  # Last, so that a write can follow at once.
            if fresh is None or fresh.key != post.key:
                self._drop([post.id])
                return None
            entry = self.entries.get(post.id)
            if entry and entry.post == fresh:  # Otherwise it may have changed after its history was read.
                self._put_history(entry, events)
            self._put([fresh])
            return self.entries[post.id].model_copy(update={"events": events, "has_history": True})

    def refresh_tags(self) -> None:
        with self._open():
            self._state.has_old_tags = True
            self._fetch_tags()

    def _fetch_changes(self, advance: Callable[[int], None]) -> None:
        """The last seconds' changes are listed again by the next run. If they fill pages, wait them out."""
        self._fetch_posts(listing := _Listing(since=self._state.since), advance)
        since = self._state.since or 0
        n_recent = sum(entry.post.updated >= since for entry in self.entries.values())
        if listing.query and n_recent > listing.page_size and self.site.lag <= _MAX_LAG_TO_WAIT:
            time.sleep(self.site.lag + 1)
            self._fetch_posts(_Listing(since=since), advance)

    def _fetch_posts(self, listing: _Listing, advance: Callable[[int], None]) -> None:
        state = self._state
        state.n_listings += listing.since is None and not listing.started
        state.posts = listing
        while state.posts:
            page = self.site.list_posts(listing.since, listing.query)
            listing.started = listing.started or self.site.client.server_time
            self._put(page.items)
            advance(len(page.items))
            # A deletion moves the later posts up, and so one of them onto the page before.
            has_shrunk = page.total is not None and page.total < (listing.total or 0)
            listing.total, listing.page_size = page.total, max(listing.page_size, len(page.items))
            if (query := listing.previous if has_shrunk else page.next) is not None:
                listing.previous, listing.query = query if has_shrunk else listing.query, query
                self._save()
                continue
            if listing.since is None:
                self._drop([id for id, entry in self.entries.items() if entry.listed != state.n_listings])
                state.listed = listing.started
            newest = max((entry.post.updated for entry in self.entries.values()), default=1)
            # The time of a reply may come from a proxy, whose clock is ahead of the server's.
            state.since, state.posts = min(listing.started - self.site.lag, newest + 1), None
        self._save()

    def _count_unlisted(self) -> int:
        if (page := self.site.count_posts()) is None or page.total is None:
            return 0
        self._put(page.items)
        return page.total - len(self.entries)

    def _fetch_tags(self) -> None:
        state, first = self._state, self.site.list_tags({})
        is_same = first.total in (None, len(state.tags)) and all(
            state.tags.get(tag.id) == tag for tag in first.items
        )
        if state.has_old_tags:
            self._put_shared_tags(self.site.list_shared_tags())
        if state.has_old_tags or not is_same or first.next is None:
            tags = {tag.id: tag for tag in (*first.items, *iter_pages(self.site.list_tags, first.next))}
            # A history names its labels, so it is out of date once one is renamed.
            renamed = {tag.name for id, tag in state.tags.items() if id in tags and tags[id].name != tag.name}
            for id, entry in self.entries.items():
                if any(event.tag in renamed for event in entry.events):
                    entry.has_history = False
                    self._unsaved.add(id)
            state.revision += tags != state.tags
            state.tags, state.has_old_tags = tags, False

    def _fetch_histories(self, progress: Progress) -> None:
        if not self.site.has_history or not (missing := self._list_missing_histories()):
            return
        with progress("Fetching label histories", len(missing)) as advance:
            is_most = len(missing) > max(
                _MIN_POSTS_FOR_EVENT_LIST, _MIN_SHARE_FOR_EVENT_LIST * len(self.entries)
            )
            if self._state.events or is_most:
                self._fetch_event_list(advance)
            for entry in self._list_missing_histories():
                self._put_history(entry, self.site.fetch_history(entry.post.id))
                self._save()
                advance(1)

    def _fetch_event_list(self, advance: Callable[[int], None]) -> None:
        listing = self._state.events = self._state.events or _Listing()
        missing = self._list_missing_histories()
        while missing and (result := self.site.list_events(listing.query)):
            (events, query, _), reached = result
            listing.started = listing.started or self.site.client.server_time
            for event in events:
                if (entry := self.entries.get(event.post)) and event not in entry.events:
                    entry.events.append(event)
                    self._unsaved.add(event.post)
            for entry in missing:
                if reached < entry.post.created and entry.post.updated <= listing.started:
                    entry.has_history = True
                    self._mark_changed(entry.post.id)
                    advance(1)
            missing = [entry for entry in missing if entry.post.created <= reached]
            if query is None:
                break
            listing.query = query
            self._save()
        self._state.events = None

    def _list_missing_histories(self) -> list[Entry]:
        """A history says which labels came from bots, and which must not be put back on an issue."""
        return [
            entry
            for entry in self.entries.values()
            if not entry.has_history
            and (entry.post.tags or entry.post.state in ("open", "closed"))
            and (entry.post.tags or entry.post.updated > entry.post.created)
        ]

    def _put(self, posts: Iterable[SitePost]) -> None:
        for post in posts:
            self._put_shared_tags(tag for tag in post.tags if tag.is_shared)
            entry = self.entries.get(post.id)
            if entry is None or entry.post != post:
                entry = self.entries[post.id] = Entry(post=post, lost_tags=self._list_lost_tags(entry, post))
                self._state.has_old_tags = True
                self._mark_changed(post.id)
            if entry.listed != self._state.n_listings:
                entry.listed = self._state.n_listings
                self._unsaved.add(post.id)

    def _list_lost_tags(self, earlier: Entry | None, post: SitePost) -> list[int]:
        if self.site.has_history or earlier is None:
            return []
        return sorted(
            {*earlier.lost_tags, *(tag.id for tag in earlier.post.tags)} - {tag.id for tag in post.tags}
        )

    def _put_history(self, entry: Entry, events: list[LabelEvent]) -> None:
        self._put_shared_tags(event.shared_tag for event in events if event.shared_tag)
        if not entry.has_history or entry.events != events:
            entry.events, entry.has_history = events, True
            self._mark_changed(entry.post.id)

    def _put_shared_tags(self, tags: Iterable[SiteTag]) -> None:
        known = self._state.shared_tags
        for tag in (tag for tag in tags if tag != known.get(tag.id)):
            for id, entry in self.entries.items() if tag.id in known else ():
                for index, event in enumerate(entry.events):
                    if event.shared_tag and event.shared_tag.id == tag.id:
                        entry.events[index] = event.model_copy(update={"tag": tag.name, "shared_tag": tag})
                        self._unsaved.add(id)
            known[tag.id] = tag
            self._state.revision += 1

    def _drop(self, ids: Iterable[int]) -> None:
        for id in ids:
            if self.entries.pop(id, None):
                self._mark_changed(id)

    def _mark_changed(self, id: int) -> None:
        self._unsaved.add(id)
        self._state.revision += 1

    @contextmanager
    def _open(self) -> Iterator[None]:
        """Hold the copy's lock, load what another process has saved, and save at the end."""
        try:
            for folder in self._path.parents[2::-1]:  # A private repository's text stays private.
                folder.mkdir(0o700, parents=True, exist_ok=True)
            with lock_folder(self._path.parent), closing(self._connect()) as self._database:
                try:
                    yield
                finally:
                    self._save()
        except (OSError, sqlite3.Error) as error:
            problem = f"cannot keep a copy of {self.site.address.name} in {self._path.parent}"
            raise DataError(f"{problem} ({error}); set XDG_CACHE_HOME to a writable folder") from None

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._path)
        try:
            self._load(database)
        except (sqlite3.DatabaseError, ValueError):
            database.close()
            self._path.unlink()
            self._load(database := sqlite3.connect(self._path))
        return database

    def _load(self, database: sqlite3.Connection) -> None:
        """Row 0 holds the state, and each other row a post."""
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute("CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY, json TEXT NOT NULL)")
        [saved] = database.execute("SELECT json FROM entries WHERE id = 0").fetchone() or ["{}"]
        if saved != self._saved_state:
            rows = database.execute("SELECT id, json FROM entries WHERE id > 0")
            self.entries = {id: Entry.model_validate_json(json) for id, json in rows}
            self._state, self._saved_state = _State.model_validate_json(saved), saved
            self._unsaved.clear()

    def _save(self) -> None:
        state = self._state.model_dump_json(exclude_defaults=True)
        if state == self._saved_state and not self._unsaved:
            return
        with self._database as database:
            for id in self._unsaved:
                if entry := self.entries.get(id):
                    row = id, entry.model_dump_json(exclude_defaults=True)
                    database.execute("INSERT OR REPLACE INTO entries VALUES (?, ?)", row)
                else:
                    database.execute("DELETE FROM entries WHERE id = ?", [id])
            database.execute("INSERT OR REPLACE INTO entries VALUES (0, ?)", [state])
        self._saved_state = state
        self._unsaved.clear()
