"""One session that has a little of everything, for the tests of the store."""

from moorage.events.decider.delivery.types import Send
from moorage.events.decider.lifecycle.types import SetTitle
from moorage.events.model.items import TextBlock
from moorage.events.model.operation import IdempotencyKey
from tests.support.rig import command_item


def converse(rig, marker="hello"):
    rig.create()
    key = IdempotencyKey(f"key of {rig.session_id}", "content")
    rig.do(Send(rig.operation(key=key), (TextBlock(marker),)))
    rig.begin()
    rig.notify("item/reasoning/summaryTextDelta", itemId="r1", delta="thinking")
    rig.ask_approval()
    rig.respond("accept")
    rig.notify("item/commandExecution/outputDelta", itemId="c1", delta="ok\n")
    rig.notify("item/completed", item=command_item(status="completed", exitCode=0))
    for piece in ("It ", "says ", marker, " and more" * 200):
        rig.stream("m1", piece)
    usage = {"total": {"inputTokens": 90}, "last": {"totalTokens": 90}, "modelContextWindow": 900}
    rig.notify("thread/tokenUsage/updated", tokenUsage=usage)
    rig.end()
    rig.do(SetTitle("tester", f"About {marker}"))
    rig.reset("clear")
    rig.open()
    rig.run("again", "t2")
    rig.send("queued", queue=True)
    rig.ask_approval(1, "c2")
    return rig
