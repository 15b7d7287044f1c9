"""Which HTML is sure to pass unchanged through kses, WordPress's filter.

WordPress saves the whole post when its tags change. If the account lacks the `unfiltered_html` capability,
that filters the post's text, and so deletes embeds, scripts and some styles that someone else put there.
"""

import re

_TAG = (
    "(?:p|div|span|h[1-6]|ul|ol|li|blockquote|cite|pre|code|figure|figcaption|table|thead|tbody|tr|th|td"
    "|b|i|em|strong|del|sub|sup|br|hr|a)"
)
_WORDS = r'"[\w .,-]*"'
_URL = r'"(?:https?://|/|#)(?:[\w./?=#%~+,@-]|&amp;)*"'
_SETTING = r'"[a-zA-Z]+":(?:[1-9]\d{0,8}|true|false|"[\w-]+")'
_KEPT = (
    r"[^<>&\x00-\x08\x0b\x0c\x0e-\x1f]+",
    r"&(?:amp|lt|gt|quot|nbsp|hellip|[mn]dash|[lr][sd]quo|#03[89]|#8\d{3});",
    rf"<{_TAG}(?: class={_WORDS})?(?: /)?>|</{_TAG}>",
    rf"<a href={_URL}>",
    rf"<img src={_URL}(?: alt={_WORDS})?(?: class={_WORDS})? />",
    rf"<!-- /?wp:[a-z][a-z-]*[a-z] (?:\{{{_SETTING}(?:,{_SETTING})*\}} )?-->|<!--more-->",
)
_KEPT_PIECE = re.compile("|".join(_KEPT), re.ASCII)


def passes_kses(title: str, *bodies: str) -> bool:
    """Return whether a post has only markup that the filter leaves as it is. In doubt it returns False."""
    texts = (title, *bodies)
    return "<" not in title and all(
        not _KEPT_PIECE.sub("", text) and _has_whole_blocks(text) for text in texts
    )


def _has_whole_blocks(text: str) -> bool:
    """The filter writes a block anew if it is empty, or is not closed in its turn."""
    opened: list[re.Match[str]] = []
    for comment in re.finditer(r"<!-- (/?)wp:(\S+) .*?-->", text):
        if not comment[1]:
            opened.append(comment)
        elif not opened or (start := opened.pop())[2] != comment[2] or start.end() == comment.start():
            return False
    return not opened
