"""The model that plays each job of the backlog, and is the witness of what reached it."""

import itertools
import json
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from moorage.events.decider.guardian.briefing import ACTION_HEADING
from moorage.ops.scripted.steps import HostTool, Say, Shell
from tests.support.model import ALLOW, result_in

JOB = re.compile(r"Do (job-\d{5})\.")
MESSAGE = re.compile(r"(?:Do|Aside on) job-\d{5}\.")
OBJECTIVE = re.compile(r"<objective>.*?</objective>", re.DOTALL)
WORDS, WORD_GAP_S, REVIEW_S = 20, 0.04, 0.8
MAX_CALLS_IN_A_TURN = 4


@dataclass
class Job:
    """Its kind is `talk`, `steered`, `goal`, `thread` or `task`.

    All but a thread's caller run one command, which adds the job's tag to `file`.
    """

    tag: str
    kind: str
    file: str = "marks"
    child: "Job | None" = None
    is_hit: bool = False  # its agent was killed while it was under way

    @property
    def prompt(self):
        return f"Do {self.tag}."

    @property
    def aside(self):
        return f"Aside on {self.tag}."


class Model:
    """It picks each step from the request alone, so an agent that has lost or doubled something
    gets another answer than one that has not."""

    def __init__(self):
        self.jobs = {}
        self.heard = Counter()  # by message: the most copies of it in any one request
        self.said = defaultdict(list)  # by job: each answer that was begun, whole
        self.streaming = set()
        self._jobs, self._answers = itertools.count(1), itertools.count(1)

    def new_job(self, kind, **more):
        job = Job(f"job-{next(self._jobs):05}", kind, **more)
        self.jobs[job.tag] = job
        return job

    def __call__(self, request):
        if request.user_texts[-1].startswith(ACTION_HEADING):
            time.sleep(REVIEW_S)
            return [ALLOW]
        said = "\n".join(request.user_texts)
        for message, copies in Counter(MESSAGE.findall(OBJECTIVE.sub("", said))).items():
            self.heard[message] = max(self.heard[message], copies)
        job = self.jobs[JOB.findall(said)[-1]]
        if len(request.tool_outputs) >= MAX_CALLS_IN_A_TURN:
            return [self._say(job)]
        return self._delegate(job, request) if job.child else self._work(job, request)

    def _work(self, job, request):
        ran, in_this_turn = f"ran:{job.tag}", "".join(request.tool_outputs)
        if ran not in json.dumps(request.body):
            command = f"printf 'ran:%s\\n' {job.tag} | tee -a {job.file}"
            return [self._say(job), Shell(command, None if job.kind == "task" else "to note it")]
        is_due = job.kind == "task" or (job.kind == "goal" and ran not in in_this_turn)
        if is_due and "complete" not in in_this_turn:
            return [HostTool("update_goal", {"status": "complete"})]
        return [self._say(job)]

    def _delegate(self, job, request):
        if not request.tool_outputs:
            return [HostTool("create_thread", {"prompt": job.child.prompt, "agent": "codex"})]
        if len(request.tool_outputs) == 1 and isinstance(made := result_in(request), dict):
            return [HostTool("wait_threads", {"targets": [{"threadId": made["threadId"]}]})]
        return [self._say(job)]

    def _say(self, job):
        name = f"{job.tag}/{next(self._answers)}"
        pieces = [name, *(f" wörd{number}" for number in range(WORDS)), "."]
        self.said[job.tag].append("".join(pieces))

        def slowly():
            self.streaming.add(name)
            try:
                for piece in pieces:
                    yield piece
                    time.sleep(WORD_GAP_S)
            finally:
                self.streaming.discard(name)

        return Say(slowly())
