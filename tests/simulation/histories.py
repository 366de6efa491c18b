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
    (Conversation, 0.05): 720,
    (Conversation, 0.3): 15,
    (Conversation, 1): 8,
    (Unattended, 0.3): 100,
    (Unattended, 1): 6,
    (Triggers, 0.05): 130,
    (Triggers, 1): 9,
    (Backlog, 1): 4,
    (Landings, 1): 4,
    (Tree, 1): 4,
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
