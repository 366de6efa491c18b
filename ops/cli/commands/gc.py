"""`moorage gc`."""

from __future__ import annotations

from rich.filesize import decimal

from moorage.events.model.retention import Freed, age_ms
from moorage.events.text.wording import short_id
from moorage.ops.cli.autostart import ensure_running
from moorage.ops.cli.display.plain import report
from moorage.ops.cli.lookup import connect
from moorage.ops.cli.target import Target
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import UsageError


def gc(target: Target, older_than: str, *, dry_run: bool) -> None:
    try:
        age_ms(older_than)
    except ValueError as error:
        raise UsageError(f"--older-than: {error}.") from error
    if not target.url:
        ensure_running(data_folder(target.data))
    with connect(target) as client:
        sessions = client.gc(older_than, dry_run=dry_run)
    freed = [each for each in sessions if not each.kept]
    count = f"{len(freed)} session{'s' * (len(freed) != 1)}"
    total = f"{decimal(sum(each.size for each in freed))} and the checkpoints of {count}"
    last = f"{'Would free' if dry_run else 'Freed'} {total}."
    nothing = f"No session with files has been archived for {older_than}, or landed that long ago."
    report(target, sessions, "\n".join([*map(_line, sessions), last]) if sessions else nothing)


def _line(each: Freed) -> str:
    name = " ".join(filter(None, (short_id(each.session_id), each.title)))
    return f"{name}: {f'kept. {each.kept}' if each.kept else decimal(each.size)}"
