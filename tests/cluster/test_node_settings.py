"""A `config.toml` that goes bad on a node."""

from tests.support.cluster import kill
from tests.support.waits import until


def test_a_node_keeps_its_last_good_settings_even_when_its_relay_dies(host, script, ray):
    session = host.create_on("a")
    gate = host.hold(script, session)
    with (ray.data("a") / "config.toml").open("a") as file:
        file.write("[guardian")

    until(lambda: "Node a is up. Correct" in host.output)
    kill(ray.relays())
    gate.set()

    assert host.settle(session).answer == "first second"
    assert host.ask(host.create_on("a"), "more").answer == "done: more"
    assert "On node a: Correct" in host.cli("doctor", code=1).stdout
    host.configure()
    until(lambda: host.node("a").trouble is None)
    host.stop()
    assert list(ray.nodes.glob("*/data/hosts/*.last-good")) == []
