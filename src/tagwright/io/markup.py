"""HTML in a post's body, reduced to its text.

An HTML parser would take `vector<int>` for a tag and drop it, so only HTML's own elements count as markup.
"""

import re

_BLOCKS = (
    "address|article|aside|blockquote|body|br|caption|center|dd|details|div|dl|dt|figcaption|figure|footer|"
    "form|h[1-6]|head|header|hr|html|iframe|img|li|main|meta|nav|ol|p|pre|section|summary|table|tbody|td|"
    "tfoot|th|thead|title|tr|ul"
)
_INLINE = "a|abbr|b|big|cite|code|del|em|font|i|ins|kbd|mark|o:p|s|samp|small|span|strike|strong|sub|sup|tt|u"
_RARE = "audio|button|col|colgroup|input|label|link|option|picture|q|select|source|time|var|video|wbr"
_ELEMENTS = f"{_BLOCKS}|{_INLINE}|{_RARE}"
_OF_PROSE = f"blockquote|body|div|h[1-6]|html|li|ol|p|pre|script|style|table|ul|{_INLINE}"
"""Only these show that a body is HTML, since a quoted XML file may well have `</link>` or `</title>`."""
_ATTRIBUTES = r"""(?:\s(?:"[^"<]*+"|'[^'<]*+'|[^<>])*+|/)?"""

# These are strings, which `re` compiles at their first use, since most bodies need none of them.
_CODE_SPAN = r"(?s)```.*?```|`[^`\n]*+`"
_SIGN_OF_HTML = rf"(?i)</(?:{_OF_PROSE})>|<[bh]r ?/?>|<img\s[^<>=]*+=|\A\s*+<(?:p>|div[ >]|!doctype html)"
_UNSEEN = r"(?is)<!--.*?(?:-->|\Z)|<(script|style)[\s>].*?(?:</\1\s*>|\Z)|<(?:!doctype|\?xml)[^<>]*+>"
_BREAK = rf"(?i)</?(?:{_BLOCKS}){_ATTRIBUTES}>"
_TAG = rf"(?i)</?(?:{_ELEMENTS}){_ATTRIBUTES}>"
_REFERENCE = r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|([a-zA-Z]\w{1,31}));"


def plain_text(body: str) -> str:
    """The text of a body that is HTML, code included, and any other body as it is."""
    if "<" in body and _is_html(body):
        lines = re.sub(_TAG, "", re.sub(_BREAK, "\n", re.sub(_UNSEEN, "", body))).split("\n")
        body = "\n".join(filter(str.strip, lines)).strip()
    return re.sub(_REFERENCE, _character, body) if "&" in body else body


def _is_html(body: str) -> bool:
    """Markdown that quotes some HTML as code is not HTML."""
    prose = body if body.lstrip().startswith("<") else re.sub(_CODE_SPAN, "", body)
    return bool(re.search(_SIGN_OF_HTML, prose))


def _character(reference: re.Match[str]) -> str:
    import html.entities

    if name := reference[1]:  # `html.unescape` would find ¬ in `&notes;`.
        return html.entities.html5.get(f"{name};", reference[0])
    return html.unescape(reference[0])
