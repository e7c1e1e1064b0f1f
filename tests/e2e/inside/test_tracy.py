"""Code that is marked for Tracy, built against our headers."""

import re

import pytest
from harness import SOURCES, STATIC, STRICT, profile_command
from support import ROOT, command, losses, summed

COMPAT = ROOT / "include" / "spanbpf" / "compat"
C_CALLS = {"step": 10, "step>odd": 5, "step>odd>handed over": 5, "step>handed over": 5}
CPP_CALLS = {"step": 10, "step>odd": 5}
for table, calls in (("table 0", 3), ("table 1", 2), ("odd>table 0", 2), ("odd>table 1", 3)):
    CPP_CALLS |= {f"step>{table}": calls, f"step>{table}>throws": calls}


@pytest.mark.parametrize(
    "compiler, level", [("gcc", "-O2"), ("clang", "-O0"), ("g++", "-O0"), ("clang++", "-O2")]
)
def test_zones_are_spans(tmp_path, compiler, level):
    source, calls = ("zones.cpp", CPP_CALLS) if "++" in compiler else ("zones.c", C_CALLS)
    words = [compiler, level, *STRICT, f"-I{COMPAT}", "-DTRACY_ENABLE", SOURCES / source]
    command(*words, *STATIC, "-o", tmp_path / "zones")
    windows, _ = profile_command(tmp_path / "zones")
    assert summed(windows) == calls and losses(windows) == {}
    command(*words, "-DSPANBPF_DISABLE", "-o", tmp_path / "zones")
    command(tmp_path / "zones")


def test_the_manual_lists_every_macro():
    text = "".join(header.read_text() for header in (COMPAT / "tracy").glob("Tracy*"))
    macros = set(re.findall(r"^#define (?!SPANBPF)(\w+)", text, re.MULTILINE))
    listed = re.findall(r"`(\w+\*?)`", (ROOT / "docs" / "tracy.md").read_text())
    pattern = re.compile("|".join(name.replace("*", r"\w*") for name in listed))
    assert len(macros) > 100 and [name for name in macros if not pattern.fullmatch(name)] == []
