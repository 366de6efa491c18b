"""What the host does for the console, without a browser."""

import base64
from pathlib import Path

from tests.support.conversation import converse
from tests.support.rig import Rig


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
        ("session-1", "title"),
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
