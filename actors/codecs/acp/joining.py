"""Chunks in a row that differ only in their text, as one frame, which is far cheaper to read."""

from __future__ import annotations

import re
from collections.abc import Sequence

from moorage.actors.codecs.codec import CodecInput

END = b'"}}}}'

_START = re.compile(
    rb'\{.{0,256}"sessionUpdate": ?"agent_\w+_chunk",[^{]{0,256}\{"type": ?"text", ?"text": ?"'
)
# Gemini CLI sends its own notices as chunks that start with a bracket, so those stay apart.
_REST = re.compile(
    rb'(?!\[[RM])(?:[^"\\\0-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+' + re.escape(END)
)


def joined(inputs: Sequence[CodecInput]) -> list[CodecInput]:
    runs: list[CodecInput | list[bytes]] = []
    run: list[bytes] = []  # the start that its frames share, then their texts
    for given in inputs:
        if not isinstance(given, bytes):
            runs.append(given)
            run = []
        elif run and given.startswith(run[0]) and _REST.fullmatch(given, len(run[0])):
            run.append(given[len(run[0]) : -len(END)])
        elif (start := _START.match(given)) and _REST.fullmatch(given, start.end()):
            runs.append(run := [start[0], given[start.end() : -len(END)]])
        else:
            runs.append(given)
            run = []
    return [b"".join([*each, END]) if isinstance(each, list) else each for each in runs]
