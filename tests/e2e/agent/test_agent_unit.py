"""The systemd unit. There is no systemd to run it, so its limits are put on the agent by hand."""

import re
import shutil

from processes import eventually
from receivers import Pyroscope
from support import BUILD, ROOT, command

UNIT = (ROOT / "deploy" / "spanbpf-agent.service").read_text()
# What other settings than the filter refuse. glibc does without clone3.
ALSO_REFUSED = {
    "RestrictSUIDSGID": ["openat2"],
    "RestrictNamespaces": ["setns"],
    "PrivateDevices": ["@raw-io"],
    "ProtectKernelModules": ["@module"],
    "ProtectKernelLogs": ["syslog"],
    "ProtectClock": ["@clock"],
    "ProtectHostname": ["sethostname", "setdomainname"],
}


def values_of(key):
    return " ".join(re.findall(rf"^{key}=(.*)", UNIT, re.MULTILINE)).split()


def expand(name):
    if not name.startswith("@"):
        return {name}
    lines = command("systemd-analyze", "syscall-filter", name).stdout.splitlines()[1:]
    return set().union(
        *(expand(line.strip()) for line in lines if line.strip() and "#" not in line)
    )


def test_the_installed_unit_is_sound_and_its_program_finds_its_helper(tmp_path):
    command("make", "-s", "-C", ROOT, f"BUILD={BUILD}", "install", f"PREFIX={tmp_path}")
    unit = tmp_path / "lib" / "systemd" / "system" / "spanbpf-agent.service"
    done = command("systemd-analyze", "verify", unit)
    assert "spanbpf" not in done.stdout + done.stderr
    command("systemd-analyze", "security", "--offline=true", "--threshold=50", unit)
    command(
        tmp_path / "bin" / "spanbpf",
        "agent",
        "--check",
        "-c",
        tmp_path / "share" / "spanbpf" / "agent.yaml",
    )
    command("make", "-s", "-C", ROOT, f"BUILD={BUILD}", "uninstall", f"PREFIX={tmp_path}")
    assert [file for file in tmp_path.rglob("*") if not file.is_dir()] == []


def test_the_agent_does_all_its_jobs_with_the_units_capabilities_and_system_calls(
    agent, service, receive, public, program, tmp_path
):
    server = receive(Pyroscope)
    process = service(shutil.copy(program, public), user=4242, group=4242).do("serve")
    capabilities = ",".join("+" + name[4:].lower() for name in values_of("CapabilityBoundingSet"))
    prefix = [
        "strace",
        "-D",
        "-f",
        "-qq",
        "-o",
        tmp_path / "calls",
        "setpriv",
        "--no-new-privs",
        f"--bounding-set=-all,{capabilities}",
    ]
    dumps = {"burst": "300ms", "webhook": server.url + "/hook", "command": ["true"]}
    running = agent(
        "-p",
        process.pid,
        "--why",
        "--faults",
        "--counters",
        "--stacks",
        99,
        "--trigger",
        "watch: threads, abs: 1, warm_up: 0",
        push={"url": server.url, "interval": "200ms"},
        dumps=dumps,
        options={"prefix": prefix},
    )
    assert "noBurst" not in running.has(process.pid).dump()[1]
    eventually(lambda: server.summed().get("request"))
    assert b"request" in running.get("/")
    assert running.reload() == "reloaded"
    running.stop()
    assert not re.search("not permitted|denied|refused", running.messages)
    used = set(re.findall(r"^\d+ +(\w+)\(", (tmp_path / "calls").read_text(), re.MULTILINE))
    allowed = set().union(*map(expand, values_of("SystemCallFilter")))
    for key, names in ALSO_REFUSED.items():
        if values_of(key) == ["yes"]:
            allowed.difference_update(*map(expand, names))
    assert {"bpf", "openat2"} <= used and used - allowed == set()
