"""The least capabilities that work in place of root, and what is said to a loader that lacks them."""

import re
import shutil

import pytest
from harness import KERNEL, NOTICE, WORK, checked, requests
from support import BUILD, ROOT, SPANBPF, command, error_of, losses, summed

USER, OTHER = 4242, 4243
OWN = ["CAP_BPF", "CAP_PERFMON"]
ALL = [*OWN, "CAP_CHECKPOINT_RESTORE", "CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH"]
CONTAINERS = {
    "give the container CAP_BPF": ["setpriv", "--bounding-set=-sys_admin,-bpf"],
    "inside a user namespace": ["unshare", "--user", "--map-root-user"],
    "seccomp filter": [BUILD / "tests" / "without_bpf"],
}


def holding(capabilities):
    if KERNEL < (6, 10) and set(OWN) <= set(capabilities):
        capabilities = [*capabilities, "CAP_SYS_ADMIN"]
    names = ",".join("+" + name[4:].lower() for name in capabilities)
    user = [f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
    return ["setpriv", *user, f"--inh-caps={names}", f"--ambient-caps={names}"]


@pytest.fixture
def busy(start, public):
    def start_as(user):
        program = shutil.copy(WORK, public)
        return start(program, "busy", 1, user=user, group=user, extra_groups=[]).reach_checkpoint()

    return start_as


def test_the_manual_names_these_capabilities():
    rights = (ROOT / "docs" / "rights.md").read_text().split("## BPF without root")[1]
    table = [re.findall(r"CAP_\w+", row) for row in rights.splitlines() if row.startswith("| ")]
    assert table[1:] == [OWN, ALL]


@pytest.mark.parametrize("owner, capabilities", [(USER, OWN), (OTHER, ALL), (0, ALL)])
@pytest.mark.parametrize("flags", ["", "--why --faults --stacks 99 --follow-forks", "--func busy"])
def test_they_are_enough(busy, public, owner, capabilities, flags):
    words = ["attach", "-p", busy(owner).pid, "-d", "200ms", *flags.split()]
    if "--func" in flags and KERNEL < (6, 10):
        capabilities = [*capabilities, "CAP_DAC_OVERRIDE"]
    done = command(*holding(capabilities), public / "spanbpf", *words)
    (window,) = checked(done.stdout)
    assert any(span["name"] == "request" and span["count"] for span in window["spans"])
    assert NOTICE not in done.stderr
    assert "left out" not in done.stderr


@pytest.mark.parametrize("lacking", ALL)
def test_each_is_needed_and_is_named(busy, public, lacking):
    prefix = [*holding(set(ALL) - {lacking}), public / "spanbpf"]
    words = ["attach", "-p", busy(0).pid, "-d", "1s", "--every-event"]
    assert lacking in error_of(command(*prefix, *words, status=1))
    findings = command(*prefix, "doctor").stdout
    assert re.search(rf"^limited +rights .*{lacking}", findings, re.MULTILINE)


def test_the_older_kind_of_uprobe_needs_the_admin_capability_and_says_so(busy, public, monkeypatch):
    monkeypatch.setenv("SPANBPF_NO_MULTI_UPROBES", "1")
    words = [public / "spanbpf", "attach", "-p", busy(USER).pid, "-d", "200ms"]
    assert summed(checked(command(*holding(["CAP_SYS_ADMIN"]), *words).stdout))["loop>request"]
    if KERNEL >= (6, 10):
        assert re.search(f"{NOTICE}.*CAP_SYS_ADMIN", command(*holding(OWN), *words).stderr)


def test_run_keeps_them_from_its_command(public):
    script = f"grep CapEff /proc/self/status >&2; exec {shutil.copy(WORK, public)} quick 10"
    done = command(*holding(OWN), public / "spanbpf", "run", "--", "sh", "-c", script)
    assert summed(checked(done.stdout)) == requests(10) and losses(checked(done.stdout)) == {}
    assert done.stderr == "CapEff:\t0000000000000000\n"


@pytest.mark.parametrize("cause", CONTAINERS)
def test_in_a_container_that_lacks_rights_the_cause_is_named(cause):
    findings = command(*CONTAINERS[cause], SPANBPF, "doctor").stdout
    assert re.search(rf"^limited +rights .*{cause}", findings, re.MULTILINE)
    assert cause in error_of(
        command(*CONTAINERS[cause], SPANBPF, "run", "--func", "f", "echo", status=1)
    )
    done = command(*CONTAINERS[cause], SPANBPF, "run", "--", WORK, "quick", 10)
    assert summed(checked(done.stdout)) == requests(10) and done.stderr.startswith(NOTICE)
