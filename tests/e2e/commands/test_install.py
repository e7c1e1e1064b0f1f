"""What is installed, used from outside the checkout by the tools that it is meant for."""

import os
import re
import shlex
import shutil

import pytest
from harness import SOURCES
from support import BUILD, ROOT, SPANBPF, command, parse_windows, spanbpf, summed
from test_top import Screen

MAKE = ["make", "-s", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}"]
FIRST = ROOT / "examples" / "first.c"
FIRST_CALLS = {"request": 100, "request>reply": 100}
COMMANDS = "attach run top agent fetch format diff list calibrate doctor".split()
CMAKE = f"""cmake_minimum_required(VERSION 3.13)
project(user C)
find_package(spanbpf ${{WANTED}} REQUIRED)
foreach(kind spanbpf static disabled)
  add_executable(${{kind}} {FIRST})
  target_link_libraries(${{kind}} PRIVATE spanbpf::${{kind}})
endforeach()
add_executable(self {FIRST})
target_link_libraries(self PRIVATE spanbpf::self)
add_executable(tracy {SOURCES}/zones.c)
target_link_libraries(tracy PRIVATE spanbpf::tracy)
"""


def calls(prefix, program, *flags, **options):
    done = command(prefix / "bin" / "spanbpf", "run", *flags, "--", program, cwd="/", **options)
    return summed(parse_windows(done.stdout))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("installed")
    command(*MAKE, "install", f"PREFIX={directory}", umask=0o077)
    return directory


def test_pkg_config_finds_it_and_everyone_may_read_it(prefix, tmp_path):
    environment = {**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    flags = command("pkg-config", "--cflags", "--libs", "spanbpf", env=environment).stdout
    command("cc", "-O2", FIRST, *shlex.split(flags), "-o", tmp_path / "first")
    assert calls(prefix, tmp_path / "first") == FIRST_CALLS
    assert [path for path in prefix.rglob("*") if not path.stat().st_mode & 0o004] == []
    version = command("pkg-config", "--modversion", "spanbpf", env=environment).stdout
    assert spanbpf("--version").stdout == f"spanbpf {version}"


def test_a_fresh_clone_builds_and_installs_and_is_then_not_needed(tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    (tmp_path / ".gitconfig").write_text("[safe]\ndirectory = *\n")
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    command("git", "clone", "-q", f"file://{ROOT}", clone, env=environment)
    command(
        "make",
        f"-j{os.cpu_count()}",
        "install",
        "CFLAGS=-O0",
        f"PREFIX={prefix}",
        cwd=clone,
        env=environment,
    )
    assert command("git", "status", "--porcelain", cwd=clone, env=environment).stdout == ""
    shutil.rmtree(clone)
    library = prefix / "lib" / "libspanbpf.a"
    command("cc", f"-I{prefix}/include", FIRST, library, "-pthread", "-o", tmp_path / "first")
    assert calls(prefix, tmp_path / "first", "--alloc") == FIRST_CALLS


def test_cmake_finds_a_tree_that_was_moved_and_refuses_a_later_version(prefix, tmp_path):
    moved, out = shutil.copytree(prefix, tmp_path / "moved", symlinks=True), tmp_path / "out"
    (tmp_path / "CMakeLists.txt").write_text(CMAKE)
    configure = ["cmake", "-S", tmp_path, "-B", out, f"-DCMAKE_PREFIX_PATH={moved}"]
    assert "compatible" in command(*configure, "-DWANTED=99", status=1).stderr
    command(*configure, "-DWANTED=0.1")
    command("cmake", "--build", out)
    assert calls(moved, out / "spanbpf") == calls(moved, out / "static") == FIRST_CALLS
    assert f"{moved}/lib/libspanbpf.so.1" in command("ldd", out / "spanbpf").stdout
    assert "libspanbpf" not in command("ldd", out / "static").stdout
    assert "spanbpf_" not in command("nm", out / "disabled").stdout
    assert calls(moved, out / "tracy")["step"] == 10
    done = command(out / "self", env={"SPANBPF_OUTPUT": "/dev/stdout"})
    assert summed(parse_windows(done.stdout)) == FIRST_CALLS


def test_another_libdir_after_a_plain_make_is_where_the_loader_looks(tmp_path):
    try:
        command(*MAKE, "install", f"PREFIX={tmp_path}", f"LIBDIR={tmp_path}/lib64/other")
    finally:
        command(*MAKE, "all")
    command("cc", "-O2", f"-I{ROOT}/include", FIRST, BUILD / "libspanbpf.a", "-o", tmp_path / "a")
    assert calls(tmp_path, tmp_path / "a", "--alloc") == FIRST_CALLS


def test_destdir_stages_an_install_that_uninstall_takes_away(tmp_path):
    make = [*MAKE, f"DESTDIR={tmp_path}", "PREFIX=/usr"]
    command(*make, "install")
    assert "prefix=/usr\n" in (tmp_path / "usr/lib/pkgconfig/spanbpf.pc").read_text()
    assert (tmp_path / "usr/include/spanbpf.h").is_file()
    command(*make, "uninstall")
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == []


def test_dpkg_installs_the_package_which_runs_and_is_removed_whole(tmp_path):
    """Under another root, against a copy of this machine's list of packages."""
    command(*MAKE, "deb")
    package = max(BUILD.glob("spanbpf_*.deb"), key=os.path.getmtime)
    root, lists = tmp_path / "root", tmp_path / "lists"
    for directory in (root, lists / "updates", lists / "info"):
        directory.mkdir(parents=True)
    shutil.copy("/var/lib/dpkg/status", lists)
    dpkg = ["dpkg", f"--instdir={root}", f"--admindir={lists}", f"--log={tmp_path}/log"]
    dpkg += ["--path-include=*"]
    command(*dpkg, "--install", package)
    assert "libbpf" in command("dpkg-deb", "--field", package, "Depends").stdout
    usr, program = root / "usr", tmp_path / "first"
    command("cc", "-O2", f"-I{usr}/include", FIRST, usr / "lib/libspanbpf.a", "-o", program)
    assert calls(usr, program) == calls(usr, program, "--alloc") == FIRST_CALLS
    command("cc", f"-I{usr}/include", FIRST, f"-L{usr}/lib", "-lspanbpf", "-o", program)
    assert calls(usr, program, env={**os.environ, "LD_LIBRARY_PATH": f"{usr}/lib"}) == FIRST_CALLS
    assert (usr / "share/man/man1/spanbpf-attach.1.gz").is_file()
    command(*dpkg, "--purge", "spanbpf")
    assert [path for path in root.rglob("*") if not path.is_dir()] == []


def rendered(page):
    done = command("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", page)
    assert not done.stderr and "\nOVERHEAD\n" in done.stdout and "@DOCDIR@" not in done.stdout
    return " ".join(done.stdout.split())


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_a_commands_manual_page_has_all_of_its_help(prefix, name):
    text = rendered(prefix / "share/man/man1" / ("spanbpf" + f"-{name}".rstrip("-") + ".1"))
    lines = spanbpf("help", *name.split()).stdout.removeprefix("Usage: ").splitlines()
    for line in (line for line in lines if not re.fullmatch(r"\w+:", line)):
        assert all(part in text for part in re.split(r"\s{2,}|(?<=[\w*])\s(?=\.)", line.strip()))


def test_the_librarys_manual_page_has_every_macro(prefix):
    listed = (ROOT / "include/spanbpf.h").read_text().split("#ifndef")[0]
    macros = set(re.findall(r"SPANBPF_[A-Z_]+", listed))
    text = rendered(prefix / "share/man/man3/spanbpf.3")
    assert len(macros) > 10 and set(re.findall(r"SPANBPF_[A-Z_]+", text)) == macros


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_tab_completes_commands_options_and_values(prefix, tmp_path, shell):
    start = {
        "bash": f"source {prefix}/share/bash-completion/completions/spanbpf",
        "zsh": f"fpath+=({prefix}/share/zsh/site-functions); autoload compinit; compinit -uD",
    }
    typed = {
        "att": "attach",
        "attach --per": "attach --per-thread",
        "attach --timing s": "attach --timing sampled",
        "format -f spe": "format -f speedscope",
        "format --format=spe": "format --format=speedscope",
        "format -i saved": "format -i saved-profile.json",
        "agent --listen-pa": "agent --listen-password-file",
        "run -w 1s -- clang-tidy-1": "run -w 1s -- clang-tidy-14",
    }
    (tmp_path / "saved-profile.json").touch()
    words = ["env", f"PATH={SPANBPF.parent}:/usr/bin", f"HOME={tmp_path}", shell]
    screen = Screen(tmp_path, *words, "--norc" if shell == "bash" else "-f")
    try:
        screen.press(f"{start[shell]}; echo loaded$?", "Enter")
        screen.shows("loaded0")
        for begun, whole in typed.items():
            screen.press(f"spanbpf {begun}", "Tab")
            screen.shows(f"spanbpf {whole}")
            screen.press("C-u", "C-l")
            screen.until(lambda text: "spanbpf" not in text)
    finally:
        screen.tmux("kill-server")
