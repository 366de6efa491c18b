"""What each seed stands for: a story, an agent, and how much of the story is told."""

import random
from typing import NamedTuple

from tests.simulation.backlog import Backlog
from tests.simulation.conversation import Conversation
from tests.simulation.landings import Landings
from tests.simulation.tree import Tree
from tests.simulation.triggers import Triggers
from tests.simulation.unattended import Unattended

EVERY_CODEC = ("codex", "claude", "opencode", "acp")

# Each with its share of the seeds, which is less for one that costs more, and with its codecs.
STORIES = {
    Conversation: (66, EVERY_CODEC),
    Unattended: (10, EVERY_CODEC),
    Triggers: (16, EVERY_CODEC),
    Backlog: (3, EVERY_CODEC),
    Landings: (3, EVERY_CODEC),
    Tree: (2, ("codex",)),  # only that model can fork a conversation
}
# Each with its share of the seeds.
LENGTHS = {0.1: 70, 0.3: 22, 1: 8}


class History(NamedTuple):
    seed: int
    story: type
    codec: str = "codex"
    length: float = 1

    def __str__(self):
        return f"{self.story.__name__} over {self.codec}, at {self.length:.0%} of its length"


def history_of(seed):
    chance = random.Random(f"history {seed}")
    (story,) = chance.choices(list(STORIES), [share for share, _ in STORIES.values()])
    (length,) = chance.choices(list(LENGTHS), LENGTHS.values())
    return History(seed, story, chance.choice(STORIES[story][1]), length)
