import pytest

from tagwright.io.sites.kses import passes_kses
from tests.servers import wordpress

PLAIN = [
    'It\'s "café" time: 日本語 \\ 100%\r\n\n[gallery ids="1,2"]',
    "Salt &amp; pepper&nbsp;&#8217; &lt;b&gt; &#039;<!--more--><br />",
    '<!-- wp:paragraph -->\n<p>A <a href="/?a=1&amp;b=2">link</a></p>\n<!-- /wp:paragraph -->',
    '<!-- wp:heading {"level":3,"align":"wide"} --><h3 class="a b">Title</h3><!-- /wp:heading -->',
    '<img src="/a.png" alt="" class="wp-image-7" />',
]
FILTERED = [
    '<iframe src="https://example.org/video"></iframe>',
    "<script>count()</script>",
    '<p style="position: fixed; behavior: x">a</p>',
    '<p onclick="go()">a</p>',
    '<a href="magnet:?xt=1">a</a>',
    "1 < 2 and 3 > 2",
    "salt & pepper",
    "&#39;",
    "<!-- wp:paragraph --><p>a</p>",
    "<!-- wp:html --><!-- /wp:html -->",
    "a\x0cb",
    '<!-- wp:html {"a":"<script>"} --><p>a</p><!-- /wp:html -->',
]


def test_it_tells_plain_markup_from_the_rest():
    assert [text for text in PLAIN + FILTERED if passes_kses("Title", text)] == PLAIN
    assert not passes_kses("A <p>title</p>", "Text")
    assert not passes_kses("Title", "Text", FILTERED[0])


@pytest.mark.skipif(not wordpress.is_installed(), reason=wordpress.MISSING)
def test_the_real_filter_agrees(tmp_path):
    with wordpress.WordPress(tmp_path) as server:
        saved = server.run_php(
            """kses_init_filters();
            $save = fn($text) => wp_unslash(apply_filters('content_save_pre', wp_slash($text)));
            return array_map($save, $input);""",
            PLAIN + FILTERED,
        )
    assert [text for text, after in zip(PLAIN + FILTERED, saved, strict=True) if text == after] == PLAIN
