"""The codecs' arithmetic, on frames that the real agents cannot be made to send."""

import dataclasses
import json

import pytest

from moorage.actors.codecs import acp, charges, claude, codex, opencode
from moorage.events.model import observations as seen
from moorage.events.model.spending import QuotaWindow, Tokens
from tests.support import rig as rigs
from tests.support.rig import AROUND, SECRET


class Playing:
    """A link as an earlier host may have left it: in a turn, and with no field for spending."""

    def __init__(self, module, around=AROUND, **link):
        self.step, self.around = module.CODEC.step, around
        self.link, self.observed = json.dumps({"turn_id": "t"} | link).encode(), []

    def feed(self, *frames):
        step = self.step(self.link, [json.dumps(each).encode() for each in frames], self.around)
        assert not [each for each in step.observations if "unreadable" in repr(each)]
        self.link, self.written = step.link, step.frames
        self.observed += step.observations
        return self

    def all(self, kind):
        return [each for each in self.observed if type(each) is kind]

    @property
    def charged(self):
        return [(c.charge.model, c.charge.tokens, c.charge.usd) for c in self.all(seen.Charged)]


def a_codex(**link):
    return Playing(
        codex, thread_id="own", cwd="/", serving={"type": "serving", "model": "big"}, **link
    )


def totals(total, last, thread="own"):
    names = ("inputTokens", "cachedInputTokens", "cacheWriteInputTokens", "outputTokens")
    usage = {"total": dict(zip(names, total, strict=True))}
    usage["last"] = dict(zip(names, last, strict=True))
    return {
        "method": "thread/tokenUsage/updated",
        "params": {"threadId": thread, "tokenUsage": usage},
    }


def test_codex_is_charged_the_growth_of_its_total_through_repeats_and_a_reset():
    one, nothing = (100, 60, 10, 5), (0, 0, 0, 0)
    agent = a_codex().feed(
        *[totals((900, 500, 50, 45), one)] * 2,
        totals((1100, 620, 70, 55), one),
        totals(nothing, nothing),  # as when the context has overflowed
        {"method": "model/rerouted", "params": {"fromModel": "big", "toModel": "safe"}},
        totals(one, one),
        totals((200, 120, 20, 10), one),
    )

    each = Tokens(30, 60, 10, 5)
    assert agent.charged == [
        ("big", each, None),
        ("big", each + each, None),
        ("safe", each, None),
        ("big", each, None),
    ]
    assert [c.is_one_request for c in agent.all(seen.Charged)] == [True, False, True, True]


def test_absurd_counts_and_names_are_bounded():
    absurd = (10**13, -5, 10**14, "many")
    named = {"threadSettings": {"model": f"{SECRET}\n{'x' * 9000}"}}
    agent = a_codex().feed({"method": "thread/settings/updated", "params": named})

    ((model, tokens, _),) = agent.feed(totals(absurd, absurd)).charged

    assert tokens == Tokens(0, 0, charges.MAX_TOKENS, 0)
    assert (len(model), SECRET in model, "\n" in model) == (charges.MAX_NAME_CHARS, False, False)


@pytest.mark.parametrize(
    ("more", "is_spent"), [({}, True), ({"credits": {"hasCredits": True}}, False)]
)
def test_a_full_window_stops_no_codex_account_that_has_credits(more, is_spent):
    full = {"usedPercent": 100, "windowDurationMins": 300, "resetsAt": 7}
    limits = {"primary": full, "secondary": {"usedPercent": -1, "resetsAt": 1e300}} | more

    agent = a_codex().feed(
        {"method": "account/rateLimits/updated", "params": {"rateLimits": limits}}
    )

    assert agent.all(seen.QuotaRead)[0].windows == (
        QuotaWindow("primary", 100, 300, 7000, is_spent),
        QuotaWindow("secondary"),
    )


@pytest.mark.parametrize(
    ("kind", "needs_it", "on_plan"),
    [("chatgpt", True, True), ("chatgpt", False, False), ("apiKey", True, False)],
)
def test_codex_is_on_a_plan_only_if_it_uses_that_login(rig, monkeypatch, kind, needs_it, on_plan):
    account, usual = {"account": {"type": kind}, "requiresOpenaiAuth": needs_it}, rigs.opening_reply
    monkeypatch.setattr(
        rigs,
        "opening_reply",
        lambda frame, *more: (
            account if frame.get("method") == "account/read" else usual(frame, *more)
        ),
    )
    rig.create().run()

    rig.feed(totals((9, 0, 0, 1), (9, 0, 0, 1), thread=None))

    cost = rig.state.spending.cost
    assert (cost.tokens, cost.on_subscription) == (10, on_plan)


def a_claude(model="claude-big[1m]", **more):
    agent = Playing(claude, ready=True, **more)
    return agent.feed({"type": "system", "subtype": "init", "model": model})


def request(model, fresh, output):
    start = {"type": "message_start", "message": {"model": model, "usage": {"input_tokens": fresh}}}
    end = {"type": "message_delta", "usage": {"output_tokens": output}}
    return [{"type": "stream_event", "event": each, "uuid": "u"} for each in (start, end)]


def of_a_helper(model, fresh):
    usage = {"input_tokens": fresh, "output_tokens": 1}
    message = {"id": f"m{fresh}", "model": model, "usage": usage, "content": []}
    return {"type": "assistant", "parent_tool_use_id": "call", "message": message}


def result(**by_model):
    used = {
        name: {"inputTokens": fresh, "outputTokens": output, "costUSD": 2, "costBasis": "list"}
        for name, (fresh, output) in by_model.items()
    }
    return {"type": "result", "model_usage_since_last_result": used}


def test_claudes_requests_count_once_under_whatever_name_the_server_answers_with():
    agent = a_claude().feed(
        *request("claude-big-20260101", 100, 5),
        *request("a-gateways-name", 200, 5),
        of_a_helper("claude-small-20260101", 40),
        result(**{"claude-big[1m]": (300, 10), "us.claude-small-v1": (40, 7)}),
    )

    assert agent.charged == [
        ("claude-big", Tokens(100, output=5), None),
        ("claude-big", Tokens(200, output=5), None),
        ("claude-small-20260101", Tokens(40), None),
        ("us.claude-small-v1", Tokens(output=7), None),
    ]


def test_a_helpers_request_that_spans_a_result_counts_once():
    agent = a_claude().feed(
        *request("claude-big", 100, 5),
        *[of_a_helper("claude-big", 40)] * 2,
        result(**{"claude-big": (100, 5)}),
        result(**{"claude-big": (40, 7)}),
    )

    assert sum((tokens for _, tokens, _ in agent.charged), Tokens()) == Tokens(140, output=12)


def test_a_model_that_only_claude_code_can_price_is_charged_at_the_turns_end():
    agent = a_claude(around=dataclasses.replace(AROUND, has_price=lambda model: False))

    agent.feed(*request("claude-big", 100, 5), result(**{"claude-big": (100, 5)}))

    assert agent.charged == [("claude-big", Tokens(100, output=5), 2)]
    assert set(agent.all(seen.Serving)) == {seen.Serving("claude-big", priced_by_agent=True)}


@pytest.mark.parametrize(
    ("more", "spent", "limit"),
    [
        ({"rateLimitType": "seven_day"}, [True], "usage"),
        ({"rateLimitType": "seven_day", "isUsingOverage": True}, [False], "overload"),
        ({}, [], "overload"),
    ],
)
def test_claude_is_out_of_quota_only_at_a_window_and_with_no_extra_use(more, spent, limit):
    told = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} | more}

    agent = a_claude().feed(told, {"type": "result", "is_error": True, "result": "429"})

    assert [each.windows[0].is_spent for each in agent.all(seen.QuotaRead)] == spent
    assert agent.all(seen.TurnFinished)[0].limit.kind == limit


@pytest.mark.parametrize(
    ("words", "minutes", "limits"),
    [("Slow down", 9, []), ("Slow down", 11, ["usage"]), ("Service Unavailable", 11, ["overload"])],
)
def test_opencode_is_left_to_retry_unless_that_is_far_off(words, minutes, limits):
    def status(**fields):
        return {"type": "session.status", "properties": {"sessionID": "s", "status": fields}}

    around = dataclasses.replace(AROUND, now_ms=lambda: 0)
    agent = Playing(opencode, around, id="s", ready=True, run={})

    agent.feed(status(type="retry", message=words, next=minutes * 60_000))
    assert len(agent.written) == len(limits)
    agent.feed(status(type="idle"))

    assert [each.limit.kind for each in agent.all(seen.TurnFinished) if each.limit] == limits
    assert len(agent.all(seen.QuotaRead)) == limits.count("usage")


def acp_turn(usage, cost=None, currency="USD", link=(), **reply):
    update = {"sessionUpdate": "usage_update", "cost": {"amount": cost, "currency": currency}}
    return Playing(acp, id="s", ready=True, calls={1: {"kind": "prompt"}}, **dict(link)).feed(
        {"method": "session/update", "params": {"sessionId": "s", "update": update}},
        {"id": 1, "result": {"usage": usage} | reply},
    )


@pytest.mark.parametrize(
    ("before", "cost", "currency", "usd"),
    [
        (1, 3, "USD", 2),
        (5, 3, "USD", 3),
        (None, 3, "USD", None),
        (0, 0, "USD", None),
        (0, -3, "USD", None),
        (0, 1e30, "USD", None),
        (1, 3, "EUR", None),
    ],
)
def test_an_acp_agents_cost_is_taken_only_as_far_as_it_is_new_and_sound(
    before, cost, currency, usd
):
    agent = acp_turn({"inputTokens": 9}, cost, currency, {"cost_charged": before})

    assert agent.charged == [("", Tokens(9), usd)]


def test_geminis_turn_is_shared_between_the_models_that_it_names():
    usage = {"inputTokens": 900, "cachedReadTokens": 500, "outputTokens": 90, "totalTokens": 990}
    models = [
        {"model": name, "token_count": {"input_tokens": 300, "output_tokens": 30}}
        for name in ("pro", "auto", "flash")
    ]

    agent = acp_turn(
        usage, link={"offer": {"name": "gemini-cli"}}, _meta={"quota": {"model_usage": models}}
    )

    assert agent.charged == [
        ("flash", Tokens(300, 0, 0, 30), None),
        ("pro", Tokens(100, 500, 0, 60), None),
    ]
