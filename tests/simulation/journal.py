"""What clients read of the first session, and what must hold of that."""

from msgspec.structs import replace

from moorage.events.decider.agent_process.types import AgentEnded
from moorage.events.decider.approvals.types import Respond
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model.items import Approval, Message, Status, TextBlock, Turn
from moorage.events.model.pages import Cursor
from moorage.storage import queries
from moorage.storage.pages import Feed
from tests.simulation.clients import KEY


class Subscriber:
    def __init__(self, appends):
        self.appends = appends
        self.items, self.submissions, self.heard = {}, {}, []
        self.feed = Feed(Cursor(f"e-{KEY}", 0), appends=appends)

    def reconnect(self):
        self.feed = Feed(self.feed.cursor, appends=self.appends)

    def read(self, pages):
        heard, self.heard = self.heard, []
        if not (heard and (batch := self.feed.grown_by(heard))):
            batch = self.feed.next_batch(pages)
            self.feed.note_end(pages)
        for item_id in batch.removed_item_ids:
            self.items.pop(item_id, None)
        self.items |= {item.item_id: item for item in batch.items}
        self.submissions |= {each.client_message_id: each for each in batch.submissions}
        for append in batch.appends:
            item = self.items[append.item_id]
            body = replace(item.body, blocks=(TextBlock(item.body.text + append.text),))
            self.items[append.item_id] = replace(item, revision=append.revision, body=body)


def follow(world, subscriber):
    with world.store.read() as txn:
        subscriber.read(queries.pages(txn, KEY))


def committed(world, change):
    for event in change.commit.events:
        match event:
            case AgentEnded(error=None) | TurnEnded(turn=Turn(outcome="cancellation")):
                # What a stop or an interrupt loses was called off, and is not sent again.
                world.books.called_off |= world.books.taken
            case TurnEnded(turn=turn) if turn.outcome == "success":
                own = (k for k in world.node.living() if k.epoch == change.state.identity.epoch)
                is_behind = any(keeper.agent.is_behind() for keeper in own)
                world.check(not is_behind, "a turn that succeeds has read each steer")


def check(world, subscribers):
    for subscriber in subscribers:
        follow(world, subscriber)
    with world.store.read() as txn:
        page = queries.pages(txn, KEY).tail(10_000)
    bodies = [item.body for item in page.items]
    submissions = {each.client_message_id: each for each in page.submissions}
    for subscriber in subscribers:
        mirrored = sorted(subscriber.items.values(), key=lambda item: item.sequence)
        same = (mirrored, subscriber.submissions) == (list(page.items), submissions)
        world.check(same, "every subscriber converges")
    turns = [
        body.turn_lifecycle for body in bodies if isinstance(body, Status) and body.turn_lifecycle
    ]
    world.check(all(turn.state != "running" for turn in turns), "every turn ends")
    world.check(len({turn.turn_id for turn in turns}) == len(turns), "no turn is recorded twice")
    approvals = [body for body in bodies if isinstance(body, Approval)]
    allowed = {each.detail for each in approvals if each.resolution.selected_option_id == "accept"}
    world.check(set(world.books.ran) <= allowed, "no action runs unapproved")
    spoken = [
        body.text for body in bodies if isinstance(body, Message) and body.role == "assistant"
    ]
    world.check(
        spoken == list(world.books.spoken.values()),
        "the journal has exactly the agent's text",
        spoken,
    )
    world.faults.update(f"(turns {turn.outcome or turn.state})" for turn in turns)
    world.faults["(commands run)"] += len(world.books.ran)
    _check_acknowledged(world, page, submissions)


def _check_acknowledged(world, page, submissions):
    items = {item.item_id: item.body for item in page.items}
    for operation_id, command in world.clients.acknowledged.items():
        if isinstance(command, Respond):
            kept = items[command.item_id].resolution.selected_option_id == command.option_id
        elif isinstance(command, Send):
            text, sent = world.clients.said[operation_id], submissions.get(operation_id)
            taken, heard = text in world.books.taken, text in world.books.heard
            true_of = {
                "accepted": taken,
                "rejected": not heard,
                "unknown": True,
                "pending": False,
            }
            kept = (
                sent and true_of[sent.dispatch_state] and items[f"host:{operation_id}"].text == text
            )
            if kept and sent.dispatch_state == "accepted" and world.model.keeps_what_it_accepts:
                is_there = heard or text in world.books.called_off
                world.check(is_there, "an accepted message is in the agent's history", text)
            world.faults[f"(messages {sent and sent.dispatch_state})"] += 1
        else:
            continue
        world.check(kept, "nothing acknowledged is lost", command)
