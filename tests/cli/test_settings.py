"""The agent's settings, through --check, which needs no root."""

import os
import re

import pytest
from support import DATA, ROOT, command, error_of, spanbpf

TARGET = "targets: [{process: server}]\n"
SECRET = "s3cret-w0rd"


@pytest.fixture
def check(tmp_path):
    (tmp_path / "secret").write_text(SECRET + "\n")

    def check_text(text, *flags, status=0, **options):
        file = tmp_path / "agent.yaml"
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        message = error_of(
            spanbpf("agent", "--check", "-c", file, *flags, status=status, **options)
        )
        assert SECRET not in message
        return message

    return check_text


@pytest.mark.parametrize("file", [ROOT / "deploy" / "agent.yaml", DATA / "agent1.yaml"])
def test_the_example_and_the_first_versions_file_are_good(file):
    assert (
        "are good"
        in spanbpf("agent", "--check", "-c", file, env={**os.environ, "SECRET": SECRET}).stderr
    )


@pytest.mark.parametrize(
    "encoding, newline", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\n")]
)
def test_a_file_may_come_from_windows_and_its_lines_are_still_counted(check, encoding, newline):
    text = (ROOT / "deploy" / "agent.yaml").read_text()
    check(text.replace("\n", newline).encode(encoding))
    line = text.count("\n") + 1
    assert f"line {line}: windw: " in check(
        (text + "windw: 1s\n").replace("\n", newline).encode(encoding), status=1
    )


@pytest.mark.parametrize(
    "text, hint",
    [
        ("windw: 1s", "line 2: windw: there is no such setting here; did you mean 'window'?"),
        ("window: 1s\nwindow: 2s", "line 3: this key comes twice"),
        ("window:", "line 2: window: it is empty"),
        ("window: [1s]", "line 2: window: it takes one value"),
        ("version: 2", "upgrade it"),
        ("collect:\n  sched: maybe", "line 3: sched: 'maybe' is neither"),
        ("collect:\n  slow:\n  - 1ms\n  - a=b", "line 5: slow: 'b' is not a duration"),
        ("schedule: {start: 25:00}", "not a time of day"),
        ("schedule: {start: '9:00', end: '09:00'}", "ends when it starts"),
        ("schedule: 5m/10s", "on for longer than its period"),
        ("listen: 0.0.0.0:7726", "line 2: address: anyone who can reach"),
        ("listen: '[::]:7726'", "anyone who can reach"),
        ("listen: example.test:80", "not an address"),
        ("listen: :65536", "not an address"),
        ("listen: {user: ops}", "needs a password"),
        (
            f"listen:\n  user: ops\n  password: {SECRET}",
            "line 4: password: a secret does not belong",
        ),
        (f"listen: {{user: ops, password_env: {SECRET}}}", "not set"),
        ("listen: {token_file: missing}", "/missing: No such file"),
        ("listen: {token_file: secret, token_env: PATH}", "given in two ways"),
        ("listen: {cert_file: secret}", "name both files"),
        (
            "listen: {cert_file: secret, key_file: secret}",
            "line 2: cert: the certificate or its key",
        ),
        ("listen: {labels: [a.b, a-b]}", "one label in Prometheus"),
        ("listen: {history_size: lots}", "not a size"),
        ("push: {name: api}", "no server to send to"),
        (f"push: http://ops:{SECRET}@host", "line 2: url: a password does not belong in a URL"),
        ("push: file:///etc/passwd", "not an http or https URL"),
        ("push: {url: host, name: 'my app'}", "not a name"),
        ("push:\n  url: host\n  tags:\n    env: a,b", "line 5: env: Pyroscope takes no comma"),
        ("push: {url: host, tags: {a.b: c}}", "a tag's name"),
        ("push: {url: host, tags: {service_name: c}}", "the agent sets that tag"),
        ('push: {url: host, headers: {X: "a\\r\\nY: b"}}', "line break"),
        (f"push: {{url: host, headers: {{authorization: {SECRET}}}}}", "Authorization is a secret"),
        ("triggers:\n- watch: disk", "line 3: watch: a trigger must watch something"),
        ("triggers:\n- watch: cpu\n  min: 10%", "line 3: abs: the trigger could never fire"),
        ("triggers: [{watch: rss, abs: 80}]", "has no unit"),
        ("triggers: [{watch: p99, abs: 1s}]", "add `span`"),
        ("triggers: [{watch: p99, span: a, abs: 50%}]", "not a duration"),
        ("triggers: [{watch: cpu, abs: 1, target: other}]", "no target has that name"),
        ("dumps: {command: 'mail -s crash ops'}", "there is no shell"),
        ("run_as: root", "not to be met as root"),
        ("listen: &loop {labels: *loop}", "check its aliases"),
        ("---\nwindow: 1s", "a second document"),
        ("window: 'open", "line 3: found unexpected end"),
    ],
)
def test_a_bad_setting_is_named_with_its_line_and_a_remedy(check, text, hint):
    assert hint in check(TARGET + text + "\n", status=1)


@pytest.mark.parametrize(
    "text, hint",
    [
        ("", "has no target"),
        ("- a list", "holds no settings"),
        ("targets:\n- {pid: 1, exe: /a}", "line 2: targets: a target is a pid alone"),
        ("targets:\n- {name: a, exe: /a}\n- {name: a, exe: /b}", "line 3: name: two targets"),
        (b"# one\n# caf\xe9\n", "line 2: "),
    ],
)
def test_a_file_that_names_no_good_target(check, text, hint):
    assert hint in check(text, status=1)


def test_beyond_loopback_there_must_be_a_secret_or_an_opt_out(check):
    text = TARGET + "listen: 0.0.0.0:7726\n"
    check(text, "--no-auth")
    check(text, env={**os.environ, "SPANBPF_LISTEN_TOKEN": SECRET})
    check(text, "--listen", "7726")
    check(TARGET + "listen: {address: '0.0.0.0:7726', user: ops, password_file: secret}\n")


@pytest.mark.parametrize(
    "flags, hint",
    [
        ([], "name one with -p"),
        (["-p", "x"], "--pid: 'x' is not a PID"),
        (["-p", "1", "--listen", "0.0.0.0:1"], "--listen: anyone"),
        (["-p", "1", "--tag", "a"], "--tag: it is not a pair"),
        (["-p", "1", "--tag", "a=b"], "--tag: there is no server"),
        (["-p", "1", "--trigger", "watch: cpu"], "--trigger: the trigger could never fire"),
        (["-p", "1", "--duty", "10s"], "--duty: '10s' is not a duty cycle"),
        (["--process", b"\xff".decode(errors="surrogateescape")], "not UTF-8"),
    ],
)
def test_a_bad_flag_is_wrong_usage(flags, hint):
    assert hint in error_of(spanbpf("agent", "--check", *flags, status=2))


def test_a_file_that_anyone_can_write_is_refused(check, tmp_path):
    check(TARGET)
    (tmp_path / "agent.yaml").chmod(0o666)
    assert "chmod o-w" in check(TARGET, status=1)


@pytest.mark.parametrize(
    "words, status, hint",
    [
        ([], 2, "give its URL"),
        (["host", "-d", "1", "--last", "1"], 2, "choose one"),
        (["host", "-u", "ops"], 2, "SPANBPF_PASSWORD"),
        (["ftp://127.0.0.1"], 1, "not an http or https URL"),
    ],
)
def test_fetch_refuses_before_it_connects(words, status, hint):
    assert hint in error_of(spanbpf("fetch", *words, status=status))


def test_the_manual_has_each_setting():
    schema = (ROOT / "user" / "agent" / "settings" / "schema.c").read_text()
    manual = (ROOT / "docs" / "agent.md").read_text()
    keys = set(re.findall(r'"([a-z_]+)"', schema)) - {"_file", "_env", "true", "nobody", "fetch"}
    keys -= {"sampled", "value"}  # a default, and the half of a pair
    assert (
        len(keys) > 50
        and [key for key in keys if not re.search(rf"`(\w+\.)?{key}(_file)?[`:]", manual)] == []
    )


def test_compose_takes_the_file_and_all_that_it_mounts_is_there():
    text = command("docker-compose", "-f", ROOT / "deploy" / "compose.yaml", "config").stdout
    mounted = re.findall(rf"({re.escape(str(ROOT))}/deploy/[\w./]+)", text)
    assert len(mounted) == 4 and all(map(os.path.isfile, mounted))


def test_merge_keys_give_what_the_mapping_lacks(check):
    text = """targets:
  - &api {name: api, process: server, collect: &usual {sched: true, timing: exact}}
  - <<: *api
    name: db
    collect: {<<: [*usual, {timing: wrong, faults: true}], alloc: true}
"""
    assert "are good" in check(text)
    assert "line 5: timing: " in check(text.replace("*usual, ", ""), status=1)
    assert "two targets have this name" in check(text.replace("    name: db\n", ""), status=1)
    assert "line 2: << takes a mapping" in check(TARGET + "<<: 5\n", status=1)
    assert "check its aliases" in check("&all {<<: *all}\n", status=1)
    assert "<<" in check(TARGET + '"<<": {window: 1s}\n', status=1)
