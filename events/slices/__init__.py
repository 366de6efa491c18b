"""The rules of a session, one slice of its state to a module.

A slice has up to five parts: handlers that decide on an input; `evolve`, which folds an event into
that slice alone; `react`, which draws the consequences of the state as it now is; `pending`, which
lists what the slice still owes; and `on_timer`.
"""
