"""Goals, changes of settings and threads: what clients and the agent do, and what must hold."""

from collections import Counter

from moorage.events.decider.delivery.types import CONTINUATION_ID, AttemptBegan
from moorage.events.decider.goals.types import ChangeGoal, GoalChanged
from moorage.events.decider.settings.types import Configure, ReloadEnded
from moorage.events.model.goal import ClearGoal, SetGoal, SetGoalBudget, SetGoalStatus
from moorage.events.model.operation import OperationSettled
from moorage.events.model.settings import SettingsPatch
from moorage.storage import queries


class Books:
    def __init__(self):
        self.pause_answered = False
        self.wanted = {}  # by message: the instructions in force as it was handed over
        self.told = {}  # by thread: the latest instructions in its history
        self.made = {}  # by prompt: the thread that the agent was told of


def act(world, operation):
    chance, text = world.chance, world.books.next("goal-")
    changes = [
        *[SetGoal(text, chance.choice([None, 250]), chance.choice([None, "make", "make"]))] * 4,
        *[SetGoalStatus("paused")] * 3,
        SetGoalStatus("active"),
        SetGoalBudget(None),
        ClearGoal(),
    ]
    if chance.random() < 0.25:
        world.clients.call(Configure(operation, SettingsPatch(instructions=text)))
    else:
        world.clients.call(ChangeGoal(operation, chance.choice(changes)))


def committed(world, change):
    books = world.goals
    for event in change.commit.events:
        match event:
            case OperationSettled(value={"change": "status" | "clear", "goal": goal}):
                books.pause_answered = goal is None or goal["status"] == "paused"
                world.faults["(pauses answered)"] += books.pause_answered
            case GoalChanged(goal=goal) if goal:
                books.pause_answered &= goal.status != "active"
                if goal.status not in ("active", "paused"):
                    world.faults[f"(goals {goal.status})"] += 1
            case AttemptBegan(message_ids=ids, steer_turn_id=None):
                books.wanted[ids[0]] = change.state.bindings.effective(
                    change.state.identity.settings
                ).instructions
            case ReloadEnded(refusal):
                world.faults[f"(recoveries {'failed' if refusal else 'done'})"] += 1


def turn_starts(agent, message_id):
    world, books = agent.world, agent.world.goals
    if message_id.startswith(CONTINUATION_ID):
        world.check(not books.pause_answered, "no goal turn follows an answered pause")
        world.faults["(goal turns)"] += 1
    if message_id in books.wanted:
        told = books.told.get(agent.thread, agent.instructions)
        holds = agent.instructions == told == books.wanted[message_id]
        world.check(holds, "a turn has the instructions in force", (agent.instructions, told))


def turn_began(agent):
    """A thread's first turn puts the instructions into its history."""
    agent.world.goals.told.setdefault(agent.thread, agent.instructions)


def injected(agent, params):
    _, _, text = params["items"][0]["content"][0]["text"].partition("\n\n")
    agent.world.goals.told[agent.thread] = text or None


def use_tools(agent):
    chance, books = agent.chance, agent.world.goals
    roll, thread = chance.random(), chance.choice([None, *books.made.values()])
    if roll < 0.25:
        yield from agent.call_tool("update_goal", status="complete")
    elif roll < 0.6 and thread is None:
        prompt = agent.books.next("task-")
        if made := (yield from agent.call_tool("create_thread", prompt=prompt)):
            books.made[prompt] = made["threadId"]
    elif roll < 0.6:
        prompt = agent.books.next("more-")
        yield from agent.call_tool("send_message_to_thread", threadId=thread, prompt=prompt)
    elif thread:
        yield from agent.call_tool("wait_threads", targets=[{"threadId": thread}])


def threads(world):
    with world.store.read() as txn:
        return [each for _, each in queries.listed(txn, archived=False) if each.source == "task"]


def is_under_way(world):
    return world.alarms.owed or any(
        each.turns.open
        or each.undelivered
        or each.operations
        or each.calls.open
        or each.goals.is_active
        or (each.goals.current and each.goals.current.check and not each.lifecycle.hold)
        for each in world.sessions().values()
    )


def check(world):
    made = {each.session_id: each.preview for each in threads(world)}
    twice = [prompt for prompt, count in Counter(made.values()).items() if count > 1]
    world.check(not twice, "a call makes one thread", twice)
    kept = all(made.get(thread) == prompt for prompt, thread in world.goals.made.items())
    world.check(kept, "nothing acknowledged is lost")
    world.faults["(threads)"] += len(made)
