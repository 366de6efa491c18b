import configparser
import re
import subprocess
from importlib.resources import files

from tests.support.host import MOORAGE, system_program

DEPLOY = files("moorage.ops") / "deploy"


def check(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_every_alert_fires_when_it_should_and_says_what_to_do():
    promtool = system_program("promtool")
    check(promtool, "check", "config", DEPLOY / "prometheus.yml")
    check(promtool, "test", "rules", DEPLOY / "alerts.test.yml")
    rules = (DEPLOY / "alerts.yml").read_text()
    alerts = re.findall(r"- alert: (\w+)", rules)
    tested = re.findall(r'alertname="(\w+)"', (DEPLOY / "alerts.test.yml").read_text())
    assert (set(alerts), rules.count("description:")) == (set(tested), len(alerts))


def test_the_systemd_unit_is_valid_and_signals_the_host_alone(tmp_path):
    text = (DEPLOY / "moorage.service").read_text()
    unit = tmp_path / "moorage.service"
    unit.write_text(text.replace("%h/.local/bin/moorage", MOORAGE))
    assert "moorage.service" not in check(system_program("systemd-analyze"), "verify", unit)
    settings = configparser.ConfigParser(interpolation=None)
    settings.read_string(text)
    assert settings["Service"]["KillMode"] == "process"
