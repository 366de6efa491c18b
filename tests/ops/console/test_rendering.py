"""Markdown, code and diffs as HTML."""

from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st

from moorage.ops.console import rendering

PIECES = ["<script>", "<img src=x>", "[a](", "![a](", "javascript:", "http://a", ")", '"', "'"]
PIECES += [
    " onclick=x",
    "```",
    "diff",
    "html",
    "\n",
    "|",
    "-:",
    "# ",
    "&#106;",
    "<",
    ">",
    "+",
    "@@",
]
TAGS = {"p", "a", "pre", "code", "div", "span", "em", "strong", "s", "ul", "ol", "li", "br", "hr"}
TAGS |= {"blockquote", "table", "thead", "tbody", "tr", "th", "td"}
ATTRIBUTES = {"class", "href", "title", "target", "rel", "data-line", "start"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text = ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS
        assert dict(attributes).keys() <= ATTRIBUTES
        assert dict(attributes).get("href", "http://").startswith("http://")

    def handle_data(self, data):
        self.text += data


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_is_rendered_as_harmless_html_and_code_is_shown_whole(text):
    Page(rendering.markdown(text, ""))
    Page(rendering.diff(text, "a.html"))
    for name in ("bash", "a.html", text):
        assert Page(rendering.code(text, name)).text == text.removesuffix("\n")


def test_a_diff_is_numbered_and_highlighted_in_its_files_language():
    html = rendering.diff("@@ -7,2 +9,2 @@\n x\n-pass\n+return", "src/a.py")
    assert '<div class="removed" data-line="8">- <span class="keyword">pass</span></div>' in html
    assert '<div class="added" data-line="10">+ <span class="keyword">return</span></div>' in html
