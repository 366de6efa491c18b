"""The benchmark, small. Only its checks for loss count here, and never its times."""

import json

import pytest

from moorage.ops.bench import dry
from moorage.ops.bench.agent import chunk
from moorage.ops.bench.figures import Target, figure
from moorage.ops.bench.tally import Tally


def bench(host, *works):
    process = host.spawn_cli("bench", *works, "--small", "--json", "--dir", str(host.root))
    output, _ = process.communicate()
    assert process.returncode == 0
    return json.loads(output)


def test_the_main_works_run_and_no_chunk_is_lost_or_out_of_place(cold_host):
    report = bench(cold_host, "turn", "burst", "overload", "backlog")
    assert (set(report["faults"].values()), report["chunks"]["Moorage"] > 0) == ({0}, True)
    assert "`batch` of 20 tasks" in [each["work"] for each in report["figures"]]
    assert cold_host.processes() == list(cold_host.root.glob("bench-*")) == []


def test_every_work_runs_and_no_chunk_is_lost_or_out_of_place(cold_host):
    report = bench(cold_host)
    assert report["faults"] == {"Moorage": 0, "no host": 0, "Codex alone": 0}
    assert report["chunks"]["Moorage"] > report["chunks"]["no host"] > 2000
    works = " ".join(each["work"] for each in report["figures"])
    assert "added by the node" in works
    assert "stopped as outputLimit" in works
    assert "refused as agent_session_operation_capacity" in works
    assert cold_host.processes() == list(cold_host.root.glob("bench-*")) == []


@pytest.mark.parametrize(
    ("numbers", "faults"),
    [("0123", 0), ("013", 1), ("012", 1), ("01123", 1), ("0213", 2), ("01234", 1), ("", 4)],
)
def test_a_tally_counts_what_is_lost_doubled_or_out_of_order(numbers, faults):
    tally, text = Tally(4), "".join(chunk(int(each)) for each in numbers)
    for piece in (text[:40], text[40:]):
        tally.add(piece, 0)
    assert tally.faults == faults


def test_a_target_is_judged_only_against_a_baseline_from_the_same_run():
    def met(values, *target):
        return figure("", "", {"Moorage": 3} | values, Target(*target)).met

    assert (met({"peer": 6}, "at most", 0.5, "peer"), met({}, "at most", 2)) == (True, False)
    assert (met({"peer": 7}, "at least", 0.5, "peer"), met({}, "at most", 1, "peer")) == (
        False,
        None,
    )


def test_a_large_store_lists_its_newest_and_finds_any_by_the_start_of_its_id(cold_host):
    dry.fill(cold_host.data / "log", 102, 1, 1)
    listed = cold_host.cli("ls")
    assert (listed.stdout.count("stored-"), "--all" in listed.stderr) == (100, True)
    assert "stored-0000000" in cold_host.cli("ls", "--all").stdout
    assert "matches 10 sessions" in cold_host.cli("show", "STORED-000000", code=2).stderr
