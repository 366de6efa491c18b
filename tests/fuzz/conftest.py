import hypothesis
import pytest
from hypothesis import HealthCheck, Phase

from tests.fuzz.caps import capped

THOROUGH_TIMES = 25


@pytest.fixture
def fuzz(request):
    """Gives `check` that many inputs, the same ones in each run. `-s` shows how many were tried."""

    def fuzz(inputs, check, count):
        tried = []

        @hypothesis.seed(0)
        @hypothesis.settings(
            max_examples=count * (THOROUGH_TIMES if request.config.getoption("--thorough") else 1),
            derandomize=False,
            phases=[Phase.generate],  # to shrink one that takes seconds would take hours
            suppress_health_check=list(HealthCheck),
        )
        @hypothesis.given(inputs)
        def run(given):
            tried.append(None)
            with capped():
                check(given)

        run()
        print(f"\n{len(tried):,} inputs in {request.node.name}")

    return fuzz
