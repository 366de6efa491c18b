"""Sessions with the real deciders, codec and store, but with no process, for filling a store."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path

from moorage.actors.codecs import link
from moorage.actors.codecs.registry import CODECS
from moorage.actors.codecs.surroundings import Surroundings
from moorage.actors.runtime.shared import wall_clock_ms
from moorage.actors.runtime.steps import Write
from moorage.actors.session.steps import SessionSteps
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.lifecycle.types import Close, Create
from moorage.events.decider.schema import Command
from moorage.events.model import effects
from moorage.events.model import observations as seen
from moorage.events.model.identity import Identity
from moorage.events.model.items import TextBlock
from moorage.events.model.operation import Operation
from moorage.events.model.places import AccountHome, Location
from moorage.events.model.settings import Settings
from moorage.events.text.redaction import Redactor
from moorage.ops.bench.agent import Agent
from moorage.ops.client.transport import new_operation_id
from moorage.storage import log
from moorage.storage.store import DATA_FILE, Store, sync_path

CAPACITY = 2**62

_CODEC = CODECS["acp"]
_AROUND = Surroundings(Redactor(), "/nonexistent")


class DrySession:
    """Each line of its agent's is a commit of its own."""

    def __init__(
        self,
        store: Store,
        session_id: str,
        cwd: Path,
        commit: Write | None = None,
        committed: Callable[[log.Change], None] = lambda change: None,
    ) -> None:
        commit = commit or (
            lambda change: store.write(lambda txn: log.append(txn, change, CAPACITY))
        )
        self.steps = SessionSteps(store, session_id, CAPACITY, commit, committed)
        self._checkpoint = link.Checkpoint()
        self._spool: list[bytes] = []
        self._agent = Agent(lambda line: self._spool.append(b"o" + line), lambda _: None)
        where = Location("local", None, str(cwd), "folder"), AccountHome("HOME", str(cwd))
        named = (session_id, session_id[-16:], "bench", "acp", str(cwd))
        self._do(Create(self._operation(None), Identity(*named, *where, Settings())))

    def _operation(self, fence: int | None) -> Operation:
        return Operation(new_operation_id(), "filler", "0" * 64, fence, None)

    def turn(self, chunks: int) -> None:
        self._do(Send(self._operation(1), (TextBlock(f"stream {chunks} 0"),)))

    def close(self) -> None:
        self.steps.command(Close("filler"), wall_clock_ms())
        self._report(link.Progress(self._checkpoint, (seen.Gone("It was stopped."),)))

    def _do(self, command: Command) -> None:
        self.steps.command(command, wall_clock_ms())
        pending = SESSION.pending(self.steps.loaded.state)
        owed = [each for each in pending if isinstance(each, effects.AgentEffect)]
        self._report(link.begin(_CODEC, _AROUND, self._checkpoint, owed))
        while self._spool:
            lines, self._spool = self._spool, []
            for line in lines:
                self._report(link.take_in(_CODEC, _AROUND, self._checkpoint, line))

    def _report(self, progress: link.Progress) -> None:
        self._checkpoint = progress.checkpoint
        self.steps.report(1, progress, wall_clock_ms())
        for frame in progress.frames:
            self._spool.append(b"r%d\n" % frame.write_id)
            self._agent.hear(json.loads(bytes(frame.data)))


def fill(path: Path, sessions: int, turns: int, chunks: int) -> None:
    """With sessions at rest, named `stored-0000000` and so on."""
    with Store(path, sync=False) as store:
        for number in range(sessions):
            own = DrySession(store, f"stored-{number:07}", path.parent)
            for _ in range(turns):
                own.turn(chunks)
            own.close()
    sync_path(path / DATA_FILE)
