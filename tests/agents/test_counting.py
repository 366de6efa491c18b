"""What is recorded as spent, against what the scripted model served, on each real program."""

import itertools
import json
import time
from collections import defaultdict

import genai_prices
import pytest

from moorage.events.decider.spending.types import ModelNamed, QuotaNoted
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model.spending import Price, Tokens
from moorage.ops.client import Status
from moorage.ops.scripted.steps import Call, HostTool, Quota, Refuse, Say, Served, Shell, Used
from tests.support import agents
from tests.support.agents import only
from tests.support.guardian import configure, guarded, mark
from tests.support.host import PRICE, UNASKED
from tests.support.spending import charges, recorded
from tests.support.subagents import script_a_sub_agent, spawn
from tests.support.waits import PATIENCE_S, until

# The list has none of these. OpenCode is told its two, and Moorage the last.
UNLISTED = {
    "big": Price(7, 0.5, 0, 30),
    "small": Price(1, 0.25, 0, 4),
    "qwen-vl-max": Price(**PRICE),
}


def vary_usage(host, *, writes_cache):
    """No two requests cost the same, so that none can stand in for another."""
    numbers, host.usages = itertools.count(1), []

    def usage_of(request):
        n = next(numbers)
        written = (300 + n * n) * writes_cache
        lasting = written // 3 * ("claude" in request.model)
        used = Used(1000 + n * n, 5000 + 7 * n, written, 50 + 3 * n, 10, lasting)
        host.usages.append((request, used))
        return used

    host.model.usage_of = usage_of


def tokens_of(used):
    return Tokens(used.input, used.cached_input, used.cache_write, used.output)


def listed_usd(served):
    """By the library's own arithmetic."""
    used = served.used
    if price := UNLISTED.get(served.model):
        return price.of(tokens_of(used))
    usage = genai_prices.Usage(
        input_tokens=used.all_input,
        cache_read_tokens=used.cached_input,
        cache_write_tokens=used.cache_write,
        cache_write_1h_tokens=used.hour_cache_write,
        output_tokens=used.output,
    )
    return float(genai_prices.calc_price(usage, served.model).total_price)


def by_model(rows):
    sums = defaultdict(lambda: (Tokens(), 0))
    for model, tokens, usd in rows:
        sums[model] = sums[model][0] + tokens, sums[model][1] + usd
    return {model: (tokens, round(usd, 7)) for model, (tokens, usd) in sums.items()}


def check(host):
    served = host.model.served
    counted = ((c.model.removeprefix("scripted/"), c.tokens, c.usd) for c in charges(host))
    assert by_model(counted) == by_model(
        (s.model, tokens_of(s.used), listed_usd(s)) for s in served
    )


def priced_as_it_ships(host, agent):
    """Starts the host, with no price of the tests' own for a model that the list has."""
    host.prices = {"qwen-vl-max": PRICE}
    if agent in ("opencode", "acp"):
        config = json.loads(host.agent_env["OPENCODE_CONFIG_CONTENT"])
        for name in ("big", "small"):
            price = UNLISTED[name]
            cost = {"input": price.input, "cache_read": price.cached_input, "output": price.output}
            config["provider"]["scripted"]["models"][name]["cost"] = cost
        config.setdefault("agent", {})["general"] = {"model": "scripted/small"}
        agents.set_up(host, agent, OPENCODE_CONFIG_CONTENT=json.dumps(config))
    vary_usage(host, writes_cache=agent.startswith(("codex", "claude")))
    return configure(host, agent=agent if agent in agents.NAMES[:3] else "codex").start()


def on_another_model(agent):
    call = spawn(agent, "help")
    more = {"codex": {"model": "gpt-5.5", "fork_turns": "none"}, "claude": {"model": "sonnet"}}
    return Call(call.name, call.arguments | more.get(agent, {}), call.namespace)


@only("codex", "claude", "opencode")
def test_tokens_and_dollars_equal_what_the_model_served(agent, cold_host, script):
    host = priced_as_it_ships(cold_host, agent)
    thread = HostTool("create_thread", {"prompt": "work beside me"})
    script.on("go", on_another_model(agent), mark(host, "reviewed"), thread)
    script.on("help", Say("Helped."))
    session = guarded(host)

    host.ask(session, "go")
    for each in host.client.sessions():
        host.settle(each.session_id)
    host.settle(session)
    assert (len(script.reviews), len(script.asked("work beside me"))) == (1, 1)
    assert len({each.model for each in host.model.served}) == 2
    check(host)

    host.client.compact(session)
    host.ask(host.client.fork(session).session_id, "in the fork")
    check(host)

    gate = host.hold(script, session)
    host.kill()
    gate.set()
    host.start().settle(session)
    check(host)

    usd = sum(map(listed_usd, host.model.served))
    assert host.cli_json("usage")["totalUsd"] == pytest.approx(usd)
    assert host.metric("spent_today_dollars") == pytest.approx(usd)
    assert host.metric("spent_tokens_total", kind="output") == host.model.served[-1].used.output
    assert host.metric("spent_dollars_total") == pytest.approx(listed_usd(host.model.served[-1]))


@only("codex", "claude", "opencode")
def test_nothing_counts_again_and_a_broken_turn_is_not_free(agent, cold_host, script):
    settings = cold_host.codex_home / "config.toml"  # by this name, Codex lets the server compact
    settings.write_text(settings.read_text().replace("Scripted model", "OpenAI"))
    host = priced_as_it_ships(cold_host, agent)
    host.make_repository()
    agents.say_alone(host, "before the import")
    host.model.served.clear()
    (found,) = host.client.transcripts(agent=agent).transcripts
    host.client.import_transcript(found, settings=UNASKED)
    session = found.session_id
    for prompt in ("after the import", "to be rewound"):
        host.ask(session, prompt)
    check(host)

    host.client.rewind(session, 1, in_place=True)
    script.on("fail", Shell("true"), Refuse(400, "No."))
    assert host.ask(session, "fail").turn.outcome == "failure"
    check(host)

    host.client.compact(session)
    host.settle(session)
    assert ("compaction_trigger" in str(script.requests[-1].body)) == (agent == "codex")
    host.client.clear(session)
    host.ask(session, "after the clear")
    host.agent().kill()
    until(lambda: not host.processes())
    host.ask(session, "after the crash")
    check(host)

    host.client.review_code(session)
    host.settle(session)
    if agent == "codex":  # which tells nothing of the requests of its own code review
        host.model.served.pop()
    check(host)

    script.on("stall", Shell("true"), Shell("touch begun; sleep 600", wait_ms=30_000))
    host.client.send(session, "stall")
    until((host.work / "begun").exists)
    host.client.interrupt(session)
    host.settle(session)
    if agent == "opencode":  # which counts a request only once its tool calls have ended
        host.model.served.pop()
    check(host)


def as_its_size(served, less=0):
    """Where an agent gives only how large a request was."""
    size = tokens_of(served.used).total - less
    return Served(served.model, Used(size, 0, 0, 0, 0))


@only(*agents.ACP)
def test_an_acp_agent_is_charged_all_that_it_tells_of(agent, cold_host, script):
    host = priced_as_it_ships(cold_host, agent)
    host.side_requests.are_refused = agent != "claude-acp"  # the others never tell of them
    served, session = host.model.served, host.create(UNASKED)
    script_a_sub_agent(script, agent, Say("Helped."))
    script.on("fail", Shell("true"), Refuse(400, "No."))

    host.ask(session, "delegate")
    (helped,) = (used for request, used in host.usages if request is script.asked("help out")[0])
    at = [each.used for each in served].index(helped)
    if agent == "gemini":  # which tells nothing of a sub-agent
        del served[at]
    elif agent == "codex-acp":
        served[at] = as_its_size(served[at])
    host.side_requests.are_refused = True
    host.ask(session, "hello")
    check(host)

    gate = host.hold(script, session)
    host.kill()
    gate.set()
    host.start().settle(session)
    host.client.ensure(session)
    host.ask(session, "resumed")
    assert host.ask(session, "fail").turn.outcome == "failure"
    if agent == "gemini":  # whose sizes leave the thoughts out
        served[-1] = as_its_size(served[-1], served[-1].used.reasoning)
    check(host)

    if agent.endswith("-acp"):
        host.client.compact(session)
        host.ask(host.client.fork(session).session_id, "in the fork")
        check(host)


@only("acp")
def test_opencode_over_acp_gives_all_dollars_but_only_its_last_tokens(agent, cold_host, script):
    host = priced_as_it_ships(cold_host, agent)
    served, session = host.model.served, host.create(UNASKED)
    script.on("go", Shell("true"))

    host.ask(session, "go")
    host.client.ensure(session)
    host.ask(session, "resumed")
    host.ask(host.client.fork(session).session_id, "in the fork")
    host.client.compact(session)
    host.settle(session)

    assert sum(each.usd for each in charges(host)) == pytest.approx(sum(map(listed_usd, served)))
    told = sum((tokens_of(each.used) for each in list(served)[1:-1]), Tokens())
    assert sum((each.tokens for each in charges(host)), Tokens()) == told


@only("codex", "claude", "opencode", "claude-acp", "codex-acp")
def test_a_spent_quota_and_a_provider_that_is_down_end_the_turn(agent, cold_host, script):
    host, resets_at = cold_host, int(time.time()) + 7200
    if is_claude := agent.startswith("claude"):
        agents.on_a_plan(host)
    host.start("resume_after_usage_limit = true")
    script.on("go", [Quota(40, resets_at), Say("Done.")])
    script.on("down", Refuse(503, "Overloaded", "overloaded_error"))
    script.on("too much", Quota(100, resets_at))
    session = host.create()

    for prompt in ("go", "down", "too much"):
        host.ask(session, prompt)

    fine, down, spent = (each.limit for each in recorded(host, TurnEnded))
    assert (fine, down.kind, spent.kind) == (None, "overload", "usage")
    assert {each.on_subscription for each in charges(host)} == {is_claude}
    windows = [window for each in recorded(host, QuotaNoted) for window in each.windows]
    if agent == "codex-acp":  # which has the time only in its words
        assert (windows, spent.resume_at) == ([], None)
        return
    if agent == "opencode":  # which tells only when it would try again
        assert "Retry 1 is at 20" in host.bodies(session, Status)[-1].text
    else:
        assert (windows[0].used_percent, windows[0].minutes, windows[0].is_spent) == (
            40,
            300,
            False,
        )
    assert (windows[-1].is_spent, windows[-1].resets_at) == (True, spent.resume_at)
    assert spent.resume_at / 1000 == pytest.approx(resets_at, abs=PATIENCE_S)
    assert host.metric("quota_used_ratio", agent=agent) == 1
    assert host.metric("quota_reset_timestamp_seconds") == spent.resume_at / 1000


@only("claude")
def test_claude_codes_guess_at_an_unknown_models_price_is_not_taken(agent, cold_host):
    agents.set_up(cold_host, agent, ANTHROPIC_MODEL="local-llama")
    host = cold_host.start()
    session = host.create()

    host.ask(session, "go")
    host.client.compact(session)

    assert recorded(host, ModelNamed) == [ModelNamed("local-llama")]
    assert {(each.model, each.usd) for each in charges(host)} == {("local-llama", None)}
    tokens = sum(tokens_of(each.used).total for each in host.model.served)
    assert host.metric("unpriced_tokens_total") == tokens
