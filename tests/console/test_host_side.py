"""What the host does for the console, without a browser."""

import asyncio
import base64
import os
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.ops.console import rendering
from moorage.ops.gateway import browsers
from moorage.ops.workers import Worker, WorkerError
from tests.support.conversation import converse
from tests.support.rig import Rig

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


def test_a_worker_that_hangs_or_dies_is_replaced():
    async def run():
        async with Worker("os") as worker:
            first = await worker.call("getpid", timeout_s=30)
            with pytest.raises(WorkerError, match="failed"):
                await worker.call("_exit", 1, timeout_s=30)
            assert await worker.call("getpid", timeout_s=30) not in (first, os.getpid())
            with pytest.raises(WorkerError, match="took over"):
                await worker.call("read", 0, 1, timeout_s=0.1)
            assert await worker.call("getcwd", timeout_s=30) == "/"

    asyncio.run(run())


def test_a_code_expires_and_a_new_token_signs_every_browser_out(tmp_path):
    now, path = [0], tmp_path / "browsers.json"
    own = browsers.Browsers(path, "token", lambda: now[0])
    (used, _), (late, until) = own.invite(), own.invite()
    browser, key = own.admit(used, "Phone")
    now[0] = until
    assert (own.admit(used, "x"), own.admit(late, "x"), own.admit("", "x")) == (None, None, None)
    assert browsers.Browsers(path, "token", lambda: 0).admit(key, "x")[0].id == browser.id
    assert browsers.Browsers(path, "another", lambda: 0).admit(key, "x") is None


def test_only_uploaded_images_can_be_read_and_they_go_with_their_session(host):
    session_id, wire, image = host.create(), host.wire(), b"GIF89a" + bytes(20)
    block = host.client.upload_image(session_id, image)
    read = wire.request("images.read", {"path": block.path})["result"]
    assert (read["mediaType"], base64.b64decode(read["data"])) == ("image/gif", image)
    (host.work / "private.gif").write_bytes(image)
    Path(block.path).with_name("link").symlink_to(host.work / "private.gif")
    for path in (
        host.work / "private.gif",
        host.data / "token",
        Path(block.path).with_name("link"),
    ):
        assert "error" in wire.request("images.read", {"path": str(path)})
    for data, why in ((b"<svg onload=x>", "not a PNG"), (image + bytes(5 * 2**20), "5 MiB")):
        params = {"sessionId": session_id, "data": base64.b64encode(data).decode()}
        assert why in wire.request("agentSession.uploadImage", params)["error"]["message"]
    host.client.delete(session_id)
    assert not Path(block.path).exists()


def test_search_and_completion_work_with_no_host(cold_host):
    with Rig(cold_host.data / "log") as rig:
        converse(rig, "$(needle)")
    found = cold_host.cli_json("search", "needle")
    assert [(each["sessionId"], each["kind"]) for each in found] == [
        ("session-1", "assistant"),
        ("session-1", "user"),
    ]
    assert "letters or digits" in cold_host.cli("search", "*", code=2).stderr

    def offered(line):
        words = {"COMP_WORDS": f"moorage {line}", "COMP_CWORD": str(line.count(" ") + 1)}
        return cold_host.cli(env=words | {"_MOORAGE_COMPLETE": "complete_bash"}).stdout.split()

    assert offered("appr") == ["approvals", "approve"]
    assert offered("attach se") == ["session-1"]
    assert offered("approve ") == [each["id"] for each in cold_host.cli_json("approvals")]
