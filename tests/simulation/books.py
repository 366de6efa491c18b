"""The books that the agents keep, and the invariants read."""

from collections import Counter

from moorage.events.text.wording import FROM_HOST


class Books:
    """What really happened, across all processes."""

    def __init__(self):
        self.histories = {}  # by thread: what the agent has saved
        self.turns = {}  # by thread: the latest
        self.heard = Counter()  # how often the model saw each text
        self.taken = set()  # the texts of which the agent gave proof
        self.called_off = set()  # those of them that it had when the host stopped it
        self.answers = Counter()  # by process and request
        self.ran = []
        self.spoken = {}  # by tag: the text that reached a spool
        self.overlapping_starts = 0
        self.reviews = {}  # by a reviewer's thread: its turns, each with what it heard and said
        self.verdicts = {}  # by tag: that turn, and those which its reviewer could see
        self.standing_order = None
        self.serial = 0

    def hear(self, epoch, message_id, texts):
        """The host says some things many times, and a trigger the same to each of its tasks."""
        for text in texts:
            if text.startswith(FROM_HOST):
                self.heard[epoch, message_id, text] += 1
            else:
                self.heard[(epoch, text) if text == self.standing_order else text] += 1
        self.taken |= set(texts)

    def next(self, prefix):
        self.serial += 1
        return f"{prefix}{self.serial}"
