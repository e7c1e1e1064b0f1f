"""Booted with systemd, which runs the installed unit. Nothing written here outlasts the guest."""

import json
import pathlib

from agents import Metrics, get
from processes import eventually
from support import BUILD, ROOT, command

UNIT = "spanbpf-agent.service"
SETTINGS = pathlib.Path("/etc/spanbpf/agent.yaml")
DUMPS = pathlib.Path("/var/lib/spanbpf/dumps")


def calls():
    try:
        return Metrics(get("http://127.0.0.1:7726/metrics")[1].decode())
    except OSError:
        return Metrics("")


def show(key):
    return command("systemctl", "show", "--value", "-p", key, UNIT).stdout.strip()


def test_the_unit_profiles_reloads_dumps_and_stops(service, program):
    assert "systemd.unit=" in pathlib.Path("/proc/cmdline").read_text()
    command("make", "-s", "-C", ROOT, f"BUILD={BUILD.relative_to(ROOT)}", "-o", "all", "install")
    stripped, debug_file = pathlib.Path("/opt", program.name), "/opt/service.debug"
    command("objcopy", "--only-keep-debug", program, debug_file)
    command("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", program, stripped)
    process = service(stripped, user=4242, group=4242).do("serve")
    SETTINGS.parent.mkdir(exist_ok=True)
    settings = {
        "targets": [{"process": program.name}],
        "window": "500ms",
        "collect": {"sched": True},
        "listen": "127.0.0.1:7726",
        "triggers": [{"watch": "threads", "abs": 1, "warm_up": 0}],
        "dumps": {"burst": "2s"},
    }
    SETTINGS.write_text(json.dumps(settings))
    command("systemctl", "daemon-reload")
    command("systemctl", "start", UNIT)
    eventually(lambda: calls()("span_sched_seconds_total", path="request", state="blocked"))
    bursts = eventually(lambda: list(DUMPS.glob("[!.]*/burst.json")))
    assert "serve_for_ever" in bursts[0].read_text()
    command("systemctl", "reload", UNIT)
    SETTINGS.write_text("windw: 1s")
    command("systemctl", "reload", UNIT, status=1)
    assert (show("ActiveState"), show("NRestarts")) == ("active", "0")
    command("systemctl", "stop", UNIT)
    assert show("ExecMainStatus") == "0" and process.probes() == set()
