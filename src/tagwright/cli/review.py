"""The `review` command."""

from typing import Annotated

from typer import Option

from tagwright.cli import options
from tagwright.cli.apply import PlaceModel, PlacePath
from tagwright.cli.output import print_lines, print_message, progress_bar


def review(
    place: PlacePath,
    model: PlaceModel = None,
    vocabulary: options.Vocabulary = None,
    port: Annotated[
        int, Option(metavar="N", help="Listen on this port.  [default: a free one]", show_default=False)
    ] = 0,
    new_tags: Annotated[
        bool, Option("--new-tags", help="On a site, make the accepted tags that it lacks.")
    ] = False,
    threads: options.Threads = None,
    language: options.Language = None,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
) -> None:
    """Go through the posts of a folder, a file or a site in a browser, and accept or reject their tags.

    It prints a link that works only on this machine. Each decision is saved at once, and improves the next
    suggestions, so no post needs to have tags yet. The posts change only when you press Write.

    \b
      tagwright review notes/
      tagwright review photos/ --vocabulary keywords.txt
    """
    from tagwright.server.review.app import listen, serve
    from tagwright.tools.review.session import Review

    def announce(link: str) -> None:
        print_message("Open this link. Every decision is saved at once; Ctrl-C stops the app.")
        print_lines([link])

    reading = options.parse_read_options(columns, tag_separator, encoding, skip_bad_rows, language)
    with listen(port) as listener:
        serve(
            Review(place, reading, model, vocabulary or None, threads, progress_bar, new_tags),
            listener,
            announce,
        )
