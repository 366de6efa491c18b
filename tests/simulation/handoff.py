"""A person who takes the conversation to Codex's own terminal, and what must hold after that."""

import json

from moorage.events.decider.delivery.types import MessageQueued
from moorage.events.decider.imports.types import HandedOff, PastImported
from moorage.events.model.items import Message


class Terminal:
    def __init__(self, world):
        self.world = world
        self.typed, self.imported = [], []

    def is_free(self, state):
        """Nothing is on its way to the session, so whatever is sent comes after what is typed."""
        is_away = state.imports.handed_off and state.lifecycle.hold == "closed"
        return is_away and not (state.imports.reading or self.world.clients.calls)

    def type(self, state):
        text, folder = self.world.books.next("typed-"), self.world.node.home / "sessions"
        self.typed.append(text)
        events = (
            {"type": "task_started", "turn_id": f"turn-{text}"},
            {"type": "user_message", "message": text},
            {"type": "task_complete"},
        )
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / f"rollout-{state.lifecycle.handle.thread_id}.jsonl", "a") as file:
            for event in events:
                print(json.dumps({"type": "event_msg", "payload": event}), file=file)

    def committed(self, change):
        world = self.world
        for event in change.commit.events:
            match event:
                case HandedOff():
                    world.faults["(handoffs)"] += 1
                case PastImported(entries):
                    said = [each.body.text for each in entries if isinstance(each.body, Message)]
                    self.imported += said
                    world.faults["(messages picked up)"] += len(said)
                case MessageQueued(origin=None):
                    is_ahead = self.imported == self.typed
                    world.check(is_ahead, "what was said elsewhere comes first, once", self.typed)
