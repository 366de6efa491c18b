"""A program written for the released client. `test_upgrade.py` runs it against today's host."""

import sys
from contextlib import closing

from moorage.ops.client import BlockingClient, Message, RefusedError, ToolCall

PATIENCE_S = 40


def tour(client, work, surveyor):
    def settle(session):
        return client.wait(session, timeout_seconds=PATIENCE_S)

    def listed(**which):
        return {each.session_id for each in client.sessions(**which)}

    def said(items):
        messages = (item.body for item in items if isinstance(item.body, Message))
        return [each.text for each in messages if each.role == "assistant"]

    assert client.describe(surveyor).status.type == "active"
    calls = [item.body for item in client.items(surveyor) if isinstance(item.body, ToolCall)]
    assert (calls[0].output.head[:6], calls[0].output.truncated) == ("1\n2\n3\n", True)
    assert calls[-1].state == "running", calls[-1]

    session = client.create(work).session_id
    client.send(session, "ask first")
    (prompt,) = settle(session).waiting
    assert client.approvals() == (prompt,)
    with closing(client.follow(session)) as updates:
        assert next(updates).reset
        client.respond(prompt, "accept")
        next(update for update in updates if "Noted." in said(update.items))
    assert settle(session).answer == "Noted."

    client.set_goal(session, "finish the job", check="true")
    assert settle(session).session.goal.status == client.goal(session).status == "complete"

    fork = client.fork(session).session_id
    assert said(client.items(fork)) == said(client.items(session))
    client.archive(fork)
    assert (listed(), listed(archived=True)) == ({surveyor, session}, {fork})
    client.unarchive(fork)
    client.send(fork, "again")
    assert settle(fork).answer == "done: again"
    client.delete(fork)
    assert (listed(), listed(archived=True)) == ({surveyor, session}, set())
    try:
        client.describe(fork)
    except RefusedError as refused:
        print(refused.code)


if __name__ == "__main__":
    with BlockingClient() as client:
        tour(client, *sys.argv[1:])
