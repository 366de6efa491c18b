"""The changes of files that an approval is about: whole, and against what the files hold now."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from msgspec.structs import replace

from moorage.actors.codecs import asking, calls
from moorage.actors.codecs.surroundings import Surroundings
from moorage.actors.codecs.wire import Json
from moorage.events.model.items import Approval
from moorage.events.text.cutting import as_json, cut

UNREAD = "@@ What it holds now is hidden, too large or not text. All of that is lost. @@"
UNCHANGED = "@@ It holds just this already. @@"


def added(around: Surroundings, body: Approval, changes: Sequence[Json], cwd: str) -> Approval:
    """The agent waits meanwhile, so the files are as the change will find them."""
    shown, reasons, room = list[dict[str, str]](), [body.reason], asking.MAX_SHOWN_BYTES
    for change in changes:
        own = {name: around.redactor.action(str(value or "")) for name, value in change.items()}
        path = posixpath.join(cwd, change["path"])
        # A call that writes a whole file looks the same whether or not there is one.
        if change["kind"] == "add" and (size := around.file_size(path)):
            name = own["path"].removeprefix(f"{cwd}/")
            reasons.append(f"It replaces all {size:,} bytes of {name}.")
            own |= {"kind": "replace", "diff": _against(around, path, own["diff"])}
        shown.append(own | {"diff": cut(own["diff"], room)})
        room = max(0, room - len(as_json(shown[-1]).encode()))
    reason = "\n".join(filter(None, reasons)) or None
    return replace(body, reason=reason, changes=tuple(shown))


def _against(around: Surroundings, path: str, new: str) -> str:
    if (old := around.read_text(path)) is None:
        return "\n".join([UNREAD, *(f"+{line}" for line in calls.lines_of(new))])
    return calls.difference(around.redactor.text(old), new) or UNCHANGED
