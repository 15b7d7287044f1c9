"""Reading posts to learn from or to score on, where tagwright's own tags must not count."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tagwright.core.posts import Posts
from tagwright.io.parts import read_in_parts
from tagwright.io.read import read_posts, resolve_data
from tagwright.io.schema import ReadOptions
from tagwright.io.sites.address import Address, parse_address
from tagwright.storage.journal import find_journal, read_events
from tagwright.storage.post_history import find_histories, keep_peoples_tags

if TYPE_CHECKING:
    from tagwright.core.cluster import Cluster


def read_with_peoples_tags(
    data: Any, options: ReadOptions, *, spill: bool = False, cluster: "Cluster | None" = None
) -> Posts:
    """Like `read_posts`, but without the tags that `apply` wrote and that no person has confirmed.

    With `spill`, files are read by `read_in_parts`, on the `cluster` if there is one.
    """
    paths, rows = resolve_data(data)
    sites = [(path, address) for path in paths if (address := parse_address(path))]
    files = [path for path in paths if not parse_address(path)]
    parts = [_read_site(*site, options) for site in sites]
    if files or not sites:
        if files and spill:
            posts = read_in_parts(files, options, None if sites else cluster)
        else:
            posts = read_posts(files or rows, options)
        parts.insert(
            0, keep_peoples_tags(posts, find_histories([path for path in files if path.exists()], posts))
        )
    return Posts.concatenate(parts) if sites else parts[0]


def _read_site(path: Path, address: Address, options: ReadOptions) -> Posts:
    # Not at the top, because a single suggestion never needs an HTTP client.
    from tagwright.io.places.site import SitePlace
    from tagwright.io.sites.registry import open_mirror
    from tagwright.storage.site_history import SiteHistory

    place = SitePlace(open_mirror(address), options)
    return keep_peoples_tags(place.posts, SiteHistory(place, read_events(find_journal(path))).histories)
