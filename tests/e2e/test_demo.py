import subprocess
import sys


def test_the_tour_completes_and_says_that_it_is_scripted(cold_host):
    tour = [sys.executable, "-m", "moorage.ops.scripted.tour"]
    done = subprocess.run(tour, env=cold_host.env, capture_output=True, text=True, check=True)
    assert "Its agent is blocked: *[scripted model]* test.sh wants" in done.stdout
    assert "1 failed, 3 landed" in done.stdout
    assert ("sub() {" in done.stdout, "mul() {" in done.stdout) == (True, True)


def test_the_demo_agent_needs_no_account_and_leaves_the_users_codex_home_alone(cold_host):
    done = cold_host.cli("run", "--agent", "demo", "hello")
    assert done.stdout.startswith("*[scripted model]*")
    assert "demo (scripted)" in cold_host.cli("ls").stdout
    spent = cold_host.cli_json("usage")
    assert (spent["totalUsd"], spent["unpricedTokens"], len(spent["rows"])) == (0, 0, 1)
    assert [path.name for path in cold_host.codex_home.iterdir()] == ["config.toml"]
