import pytest

from tests.support.browser import Visitor, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, cold_host):
    """Makes browser profiles. None of their pages may throw, break the policy or call out."""
    visitors = []

    def visit(**options):
        visitors.append(Visitor(browser, cold_host, **options))
        return visitors[-1]

    yield visit
    for each in visitors:
        each.context.close()
    assert [fault for each in visitors for fault in each.faults] == []
