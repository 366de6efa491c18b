"""What a codec is given of the world outside its agent's frames."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from moorage.actors.codecs.attachments import file_size, read_image_file, read_text_file
from moorage.events.model.settings import Sandbox
from moorage.events.text.redaction import Redactor


@dataclass(frozen=True)
class Surroundings:
    """The readers are a step's only view of the world. What they gave commits with the step."""

    redactor: Redactor
    private_folder: str  # which a sandboxed agent must be denied
    read_image: Callable[[str], bytes] = read_image_file
    file_size: Callable[[str], int] = file_size
    waits_out_limits: bool = False  # a goal is to go on when a usage limit is reset
    saved_rows: Callable[[str], Iterable[dict[str, Any]]] = lambda conversation_id: ()
    saved_output: Callable[[str], str | None] = lambda path: None
    confined_to: tuple[Sandbox, str] | None = None  # the sandbox, and the workspace
    now_ms: Callable[[], int] = lambda: time.time_ns() // 1_000_000
    has_price: Callable[[str], bool] = lambda model: True  # without a figure from the agent
    read_text: Callable[[str], str | None] = read_text_file
