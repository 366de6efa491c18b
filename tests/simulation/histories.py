"""What each seed stands for: a story, an agent, and how much of the story is told."""

import random
from typing import NamedTuple

from tests.simulation.backlog import Backlog
from tests.simulation.conversation import Conversation
from tests.simulation.keeper import MODELS
from tests.simulation.landings import Landings
from tests.simulation.tree import Tree
from tests.simulation.triggers import Triggers
from tests.simulation.unattended import Unattended

# Only the model of Codex can fork a conversation.
CODECS_OF = {Tree: ("codex",)}

# The seeds in a thousand for each story and length. Short ones are cheap, and so there are many.
SHARES = {
    (Conversation, 0.1): 570,
    (Conversation, 0.3): 50,
    (Conversation, 1): 15,
    (Unattended, 0.3): 160,
    (Unattended, 1): 10,
    (Triggers, 0.1): 160,
    (Triggers, 1): 12,
    (Backlog, 1): 8,
    (Landings, 1): 7,
    (Tree, 1): 8,
}


STORIES = tuple(dict.fromkeys(story for story, _ in SHARES))


class History(NamedTuple):
    seed: int
    story: type
    codec: str = "codex"
    length: float = 1

    def __str__(self):
        return f"{self.story.__name__} over {self.codec}, at {self.length:.0%} of its length"


def history_of(seed):
    chance = random.Random(f"history {seed}")
    ((story, length),) = chance.choices(list(SHARES), SHARES.values())
    return History(seed, story, chance.choice(codecs_of(story)), length)


def codecs_of(story):
    return CODECS_OF.get(story, tuple(MODELS))
