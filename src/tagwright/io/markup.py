"""Reducing HTML in a post's text to its words and code.

Posts mix HTML with text that only looks like it. An HTML parser would drop `<int>` from `vector<int>` and
turn `&copy=2` in a URL into `©=2`. So only HTML's own elements count as markup here, and only complete
references are decoded.
"""

import re

_BLOCKS = (
    "address|article|aside|blockquote|body|br|caption|center|dd|details|div|dl|dt|figcaption|figure|footer|"
    "form|h[1-6]|head|header|hr|html|iframe|img|li|main|meta|nav|ol|p|pre|section|summary|table|tbody|td|"
    "tfoot|th|thead|title|tr|ul"
)
_INLINE = "a|abbr|b|big|cite|code|del|em|font|i|ins|kbd|mark|o:p|s|samp|small|span|strike|strong|sub|sup|tt|u"
_RARE = "audio|button|col|colgroup|input|label|link|option|picture|q|select|source|time|var|video|wbr"
# Only these show that a text is HTML, since a quoted XML file may well have `</link>` or `</title>`.
_DISTINCTIVE = f"blockquote|body|div|h[1-6]|html|li|ol|p|pre|script|style|table|ul|{_INLINE}"
_ATTRIBUTES = r"""(?:\s(?:"[^"<]*+"|'[^'<]*+'|[^<>])*+|/)?"""

# These are left for `re` to compile at their first use, since most texts need none of them.
_MARKDOWN_CODE = r"(?s)```.*?```|`[^`\n]*+`"
_SIGN_OF_HTML = rf"(?i)</(?:{_DISTINCTIVE})>|<[bh]r ?/?>|<img\s[^<>=]*+=|\A\s*+<(?:p>|div[ >]|!doctype html)"
_INVISIBLE = r"(?is)<!--.*?(?:-->|\Z)|<(script|style)[\s>].*?(?:</\1\s*>|\Z)|<(?:!doctype|\?xml)[^<>]*+>"
_BLOCK_TAG = rf"(?i)</?(?:{_BLOCKS}){_ATTRIBUTES}>"
_ANY_TAG = rf"(?i)</?(?:{_BLOCKS}|{_INLINE}|{_RARE}){_ATTRIBUTES}>"
_REFERENCE = r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|([a-zA-Z]\w{1,31}));"


def strip_html(text: str) -> str:
    """Remove the markup from a text that is HTML, and decode references such as `&amp;` in any text."""
    if "<" in text and _is_html(text):
        text = re.sub(_INVISIBLE, "", text)
        text = re.sub(_ANY_TAG, "", re.sub(_BLOCK_TAG, "\n", text))
        text = "\n".join(filter(str.strip, text.split("\n"))).strip()
    return re.sub(_REFERENCE, _decode_reference, text) if "&" in text else text


def _is_html(text: str) -> bool:
    # Markdown that quotes some HTML as code is not HTML.
    prose = text if text.lstrip().startswith("<") else re.sub(_MARKDOWN_CODE, "", text)
    return bool(re.search(_SIGN_OF_HTML, prose))


def _decode_reference(reference: re.Match[str]) -> str:
    import html.entities

    if name := reference[1]:  # `html.unescape` would find ¬ in `&notes;`.
        return html.entities.html5.get(f"{name};", reference[0])
    return html.unescape(reference[0])
