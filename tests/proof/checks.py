"""What must hold of a session of the backlog. Each check yields the faults that it finds."""

from collections import Counter
from dataclasses import dataclass, field

from moorage.ops.client import Approval, Message, Status
from tests.proof.model import MESSAGE


@dataclass
class Record:
    """What the clients, the model and the files saw of one session, beside its journal."""

    session_id: str
    agent: str
    jobs: list = field(default_factory=list)
    sent: list = field(default_factory=list)  # the acknowledged messages, in order
    kills: int = 0  # of its agent or keeper
    # The rest is filled in once its work is over.
    items: list = field(default_factory=list)
    followed: list | None = None  # the journal of a client that was subscribed all along
    states: dict = field(default_factory=dict)  # of the submissions, by message
    heard: dict = field(default_factory=dict)
    said: dict = field(default_factory=dict)
    marks: list = field(default_factory=list)
    fence: int = 0
    setups: int | None = None
    checkpoints: int | None = None
    threads: int = 0

    def bodies(self, kind):
        return [item.body for item in self.items if isinstance(item.body, kind)]

    @property
    def turns(self):
        return [body.turn_lifecycle for body in self.bodies(Status) if body.turn_lifecycle]

    @property
    def shown(self):
        return [
            message
            for body in self.bodies(Message)
            if body.role == "user" and body.origin in (None, "task")
            for message in MESSAGE.findall(body.text)
        ]


def messages(record):
    if record.shown != record.sent:
        yield f"the journal has the messages {record.shown}, but {record.sent} were acknowledged"
    hit = {each for job in record.jobs if job.is_hit for each in (job.prompt, job.aside)}
    for message, sends in Counter(record.sent).items():  # a retry of a task is another send
        state, copies = record.states.get(message), record.heard[message]
        is_excused = state == "unknown" and message in hit and copies <= sends
        if not (state == "accepted" and 1 <= copies <= sends) and not is_excused:
            yield f"the message “{message}” is {state}, and reached the model {copies} times"


def text(record):
    """An answer may be cut short, or never shown, only by a kill of its agent or by steering."""
    shown = [body.text for body in record.bodies(Message) if body.role == "assistant" and body.text]
    for job in record.jobs:
        own, said = [each for each in shown if each.startswith(job.tag)], record.said[job.tag]
        rest = iter(said)
        are_starts = all(any(whole.startswith(each) for whole in rest) for each in own)
        if own != said and not (are_starts and (job.is_hit or job.kind == "steered")):
            yield f"the text of {job.tag} is {own}, but the model said {said}"
    if strays := [each for each in shown if each.partition("/")[0] not in record.said]:
        yield f"the model never said the text {strays}"
    if record.followed not in (None, record.items):
        yield "a subscriber ended up with another journal"


def commands(record):
    runs = Counter(record.marks)
    for job in record.jobs:
        if not (job.child or job.is_hit) and runs[job.tag] != 1:
            yield f"the command of {job.tag} ran {runs[job.tag]} times"
    plain = [job for job in record.jobs if not job.child and job.kind != "task"]
    answers = [body.resolution.selected_option_id for body in record.bodies(Approval)]
    if not record.kills and answers != ["accept"] * len(plain):
        yield f"{len(plain)} commands had the approvals {answers}"


def turns(record):
    if record.fence > 1 + record.kills:
        yield f"it had {record.fence} agent processes, and {record.kills} were killed"
    spoiled = [turn for turn in record.turns if turn.outcome != "success"]
    if len(spoiled) > record.kills or any(turn.state == "running" for turn in spoiled):
        yield f"after {record.kills} kills of its agent, these turns did not succeed: {spoiled}"
    callers = [job for job in record.jobs if job.child]
    if not sum(not job.is_hit for job in callers) <= record.threads <= len(callers):
        yield f"{len(callers)} calls made {record.threads} threads"


def workspace(record):
    if record.setups not in (None, 1):
        yield f"its set-up ran {record.setups} times"
    if record.checkpoints not in (None, 1 + len(record.turns)):
        yield f"it has {record.checkpoints} checkpoints for {len(record.turns)} turns"


def of_session(record):
    for check in (messages, text, commands, turns, workspace):
        yield from (f"{record.agent} session {record.session_id}: {e}" for e in check(record))


def landings(tasks, landed, marks):
    """`tasks` has each task's job by its session. The other two are read from the branch."""
    if wrong := {each: landed.count(each) for each in {*tasks, *landed} if landed.count(each) != 1}:
        yield f"tasks did not land once: {wrong}"
    if strays := set(landed) - set(tasks):
        yield f"what was no task has landed: {strays}"
    for job in tasks.values():
        if (copies := marks.count(job.tag)) != 1 and not (job.is_hit and copies):
            yield f"the branch has the work of {job.tag} {copies} times"
