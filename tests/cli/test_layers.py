"""scripts/check-layers, which `make lint` runs, on a small project of its own."""

import pytest
from support import ROOT, command

GUIDE = """## Layout

| `user/low/` | |
| `user/collect/engines/*/` | |
| `user/high/` | |
| `user/elf_helper/` | |
"""
GOOD = {
    "low/a.h": "int a(void);",
    "low/a.c": "int a(void) { return 1; }",
    "low/b.h": '#include "low/a.h"',
    "low/b.c": '#include "low/b.h"\nint b(void) { return a(); }',
    "collect/engines/one/one.h": '#include "low/a.h"',
    "high/c.h": '#include "low/b.h"',
    "elf_helper/d.h": "#include <gelf.h>",
}


def check(directory, changes, status):
    (directory / "CONTRIBUTING.md").write_text(GUIDE)
    (directory / "build" / "low").mkdir(parents=True)
    for name, text in (GOOD | changes).items():
        (directory / "user" / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / "user" / name).write_text(text + "\n")
    for name in "ab":
        words = ["-Iuser", "-c", f"user/low/{name}.c", "-o", f"build/low/{name}.o"]
        command("cc", *words, cwd=directory)
    return command(ROOT / "scripts" / "check-layers", "build", cwd=directory, status=status).stderr


def test_code_that_keeps_the_order_passes(tmp_path):
    assert check(tmp_path, {}, status=0) == ""


@pytest.mark.parametrize(
    "changes, complaint",
    [
        ({"low/a.c": '#include "low/b.h"'}, "a circle: "),
        ({"low/a.c": "int b(void); int a(void) { return b(); }"}, "user/low/a.c uses b"),
        ({"low/e.h": '#include "high/c.h"'}, "user/high/ comes after user/low/"),
        ({"high/c.h": '#include "collect/engines/one/one.h"'}, "which is private to"),
        ({"high/c.h": "#include <elfutils/libdw.h>"}, "only user/elf_helper/ may use"),
        ({"new/e.h": ""}, "user/new/ is not in the layout table"),
    ],
)
def test_each_kind_of_fault_fails(tmp_path, changes, complaint):
    assert complaint in check(tmp_path, changes, status=1)
