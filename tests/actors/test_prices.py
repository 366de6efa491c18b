"""Pricing charges, with the real price list."""

import sys
from datetime import UTC, datetime
from types import SimpleNamespace

import genai_prices
import msgspec
import pytest
from genai_prices.data_snapshot import get_snapshot

from moorage.actors import price_list, prices
from moorage.actors.codecs.link import Checkpoint, Progress
from moorage.actors.prices import PriceList, PriceSettings
from moorage.actors.provider import pricing
from moorage.actors.tuning import Tuning
from moorage.events.model.observations import Charged, Serving
from moorage.events.model.spending import Charge, Price, Tokens

NOW = datetime(2026, 12, 30, 12, tzinfo=UTC)
SHORT, LONG = Tokens(1000, 20_000, 3000, 400), Tokens(1000, 300_000, 3000, 400)


def ms(at):
    return int(at.timestamp() * 1000)


@pytest.fixture
def at_hand(monkeypatch):
    """The list is read in this process, which saves half a second for each model."""

    def read(self, model):
        periods = price_list.periods(model)
        return float("inf"), msgspec.convert(periods, tuple[prices.Period, ...])

    monkeypatch.setattr(PriceList, "_read", read)
    monkeypatch.setattr(prices, "LIST", PriceList(()))


def priced(model, tokens=SHORT, usd=None, own=(), at=NOW, **more):
    return pricing.priced(Charged(Charge(model, tokens, usd), **more), dict(own), ms(at))


@pytest.mark.usefixtures("at_hand")
def test_every_listed_model_costs_what_the_library_says_for_any_size_and_time():
    times = (NOW, NOW.replace(hour=20), NOW.replace(year=2025), NOW.replace(year=2027))
    makers = [p for p in get_snapshot().providers if p.id in ("anthropic", "openai", "deepseek")]
    compared = 0
    for maker, model in [(p, m.id) for p in makers for m in p.models]:
        for tokens, at in ((tokens, at) for tokens in (SHORT, LONG) for at in times):
            hour = 1000 * (maker.id == "anthropic")
            own = priced(
                f"{maker.id}/{model}", tokens, at=at, is_one_request=True, hour_cache_write=hour
            )
            if own.usd is None:
                continue
            usage = genai_prices.Usage(
                input_tokens=tokens.total - tokens.output,
                cache_read_tokens=tokens.cached_input,
                cache_write_tokens=tokens.cache_write,
                cache_write_1h_tokens=hour,
                output_tokens=tokens.output,
            )
            theirs = genai_prices.calc_price(
                usage, model, provider_id=maker.id, genai_request_timestamp=at
            )
            assert own.usd == pytest.approx(float(theirs.total_price)), (model, at)
            assert (own.priced_by, own.price.of(tokens)) == ("list", own.usd)
            compared += 1
    assert compared > 500


@pytest.mark.usefixtures("at_hand")
def test_several_requests_together_are_not_taken_for_one_long_one():
    base = prices.price_on("gpt-5.5", {}, ms(NOW))

    assert priced("gpt-5.5", LONG).price == base
    assert priced("gpt-5.5", LONG, is_one_request=True).price.input > base.input


@pytest.mark.usefixtures("at_hand")
def test_the_users_price_goes_before_the_agents_figure_and_that_before_the_list():
    own = {"gpt-5.5": PriceSettings(input=1, output=10, cached_input=0)}

    assert priced("gpt-5.5", usd=7, own=own) == Charge(
        "gpt-5.5", SHORT, 0.008, "config", Price(1, 0, 1, 10)
    )
    assert priced("gpt-5.5", usd=7) == Charge("gpt-5.5", SHORT, 7, "agent")
    assert priced("gpt-5.5", usd=0).priced_by == "list"


@pytest.mark.usefixtures("at_hand")
@pytest.mark.parametrize(
    "model", ["local-llama", "ollama/gpt-5.5", "claude", "/", "text-moderation"]
)
def test_a_model_that_nobody_prices_is_unpriced_and_not_free(model):
    assert priced(model, usd=0) == Charge(model, SHORT)


@pytest.mark.parametrize(
    ("agent", "told", "named", "usd"), [("other", "", "other", 0.4), ("demo", "gpt-5.5", "demo", 0)]
)
def test_the_demo_and_an_agent_that_names_no_model_go_by_their_own_names(agent, told, named, usd):
    tuning = Tuning(prices={"other": PriceSettings(input=0, output=1000)})
    runtime = SimpleNamespace(settings=lambda: tuning, now_ms=lambda: ms(NOW))
    progress = Progress(Checkpoint(), (Serving(told), Charged(Charge(told, SHORT))))

    serving, charged = pricing.added(runtime, agent, progress).observations

    assert (serving.model, charged.charge.model, charged.charge.usd) == (named, named, usd)


def test_the_list_is_read_once_for_a_model_and_again_only_after_a_failure(tmp_path, monkeypatch):
    runs, answer = tmp_path / "runs", tmp_path / "answer"
    own = PriceList(("/bin/sh", "-c", f"echo >> {runs}; cat {answer}"))
    assert [own.tier("big", 0), own.tier("big", 0)] == [None, None]
    answer.write_text('[{"tiers": [{"input": 1, "output": 2}]}]')
    later = prices.time.monotonic() + prices.READ_AGAIN_S
    monkeypatch.setattr(prices, "time", SimpleNamespace(monotonic=lambda: later))

    assert [own.tier("big", 0).price, own.tier("big", 0).price] == [Price(1, 1, 1, 2)] * 2
    assert runs.read_text() == "\n\n"
    assert PriceList((sys.executable + "-is-missing",)).tier("big", 0) is None
