"""What makes a history cheaper and changes nothing that the host does."""

from moorage.actors.codecs import tracing
from moorage.events.decider.kinds import KINDS

_known = {}


def install(monkeypatch):
    # The simulated host keeps no frames for `replay --frames`, so none need be redacted.
    monkeypatch.setattr(tracing, "_redacted", lambda *_: None)
    for kind in KINDS.values():
        for name in ("pending", "index", "is_at_rest"):
            monkeypatch.setitem(vars(kind), name, _once_for_each_state(getattr(kind, name)))


def forget():
    _known.clear()


def _once_for_each_state(pure):
    def remembered(state):
        key = id(pure), id(state)
        if key not in _known:
            _known[key] = pure(state), state  # which is kept, so that no other gets its id
        return _known[key][0]

    return remembered
