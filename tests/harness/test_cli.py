import dataclasses
import json
import re
import subprocess
import sys

import psutil
import pytest

from pinfold.harness import Cli

OK = {"schema": "s.v1", "ok": True, "data": []}
ERROR = {"code": "not_found", "exit_code": 4, "message": "No task 7."}
FAILED = {"schema": "s.v1", "ok": False, "error": ERROR}


@pytest.fixture
def sh(cli_harness):
    return cli_harness(["sh", "-c"])


@pytest.fixture
def printer(cli_harness):
    """Takes its stdout, its stderr and its exit status as arguments."""
    command = ["sh", "-c", 'printf %s "$0"; printf %s "$1" >&2; exit $2']
    return lambda **options: cli_harness(command, **{"schema": "s.v1"} | options)


def text(body):
    return body if isinstance(body, str) else json.dumps(body)


def test_the_environment_is_fixed_and_holds_no_secrets(cli_harness, monkeypatch):
    for name in ("OPENAI_API_KEY", "DATABASE_URL", "XDG_CONFIG_HOME", "TZ", "WANTED"):
        monkeypatch.setenv(name, "outside")
    monkeypatch.setenv("PINFOLD_TRACE_EXAMPLE", "followed")
    cli = cli_harness("env", env={"A": 1, "B": "b"}, inherit=["WANTED", "ABSENT"])
    lines = cli.run_ok(env={"B": None, "C": cli.folder}).stdout.splitlines()
    seen = dict(line.partition("=")[::2] for line in lines)
    assert [name for name, value in seen.items() if value == "outside"] == ["WANTED"]
    assert (seen["A"], seen.get("B"), seen["C"]) == ("1", None, str(cli.folder))
    assert (seen["HOME"], seen["TZ"], seen["COLUMNS"]) == (str(cli.home), "UTC", "100")
    assert seen["PINFOLD_TRACE_EXAMPLE"] == "followed"
    folders = [value for name, value in seen.items() if name.startswith("XDG_")]
    assert len(folders) == 5 and all(path.startswith(str(cli.home)) for path in folders)


def test_state_lasts_between_calls_and_not_between_harnesses(sh, cli_harness):
    sh.write({"sub/in.txt": "a", "~/.rc": b"b"})
    sh.run_ok("cat in.txt ~/.rc - > ../out.txt", stdin="é\r\n", cwd="sub")
    assert sh.run_ok("cat out.txt").stdout == "abé\r\n"
    assert cli_harness("cat out.txt").run().returncode == 1


def test_a_relative_program_and_the_pythonpath_setting_are_found(lean_pytester):
    lean_pytester.makeini("[pytest]\npythonpath = src")
    lean_pytester.makepyfile(**{"src/app": "print('hello')"})
    lean_pytester.makefile("", tool="#!/bin/sh\nexec python -m app").chmod(0o755)
    lean_pytester.makepyfile("""
        def test_it(cli_harness):
            assert cli_harness("./tool").run_ok().stdout == "hello\\n"

        def test_own_assertion_shows_the_runs(cli_harness):
            echo = cli_harness("echo")
            assert echo.run("first").stdout == echo.run("second").stdout
    """)
    result = lean_pytester.runpytest()
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*Captured commands*", "$ echo first", "command: echo second"])


def test_envelopes_that_keep_the_contract(printer):
    cli = printer()
    assert cli.run_json_ok(text(OK) + "\n", "a log line", 0).data == []
    assert cli.run_json_ok(text(OK | {"data": None, "more": 1}), "", 0).json["more"] == 1
    for streams in ((text(FAILED), "said again"), ("\n", text(FAILED))):
        assert dataclasses.asdict(cli.run_json_err(*streams, 4).error) == ERROR


BROKEN = [
    ("ok", OK, "", 1, "Expected success"),
    ("ok", "", OK, 0, "stdout is empty"),
    ("ok", "Loading\n" + text(OK), "", 0, r"Stray text before the JSON: 'Loading\n'"),
    ("ok", text(OK) + " bye", "", 0, "Stray text after the JSON: ' bye'"),
    ("ok", '{"level": 1}\n' + text(OK), "", 0, 'before the JSON: \'{"level": 1}'),
    ("ok", "\ufeff" + text(OK), "", 0, r"before the JSON: '\ufeff'"),
    ("ok", text(FAILED)[:-1], "", 0, "not JSON"),
    ("ok", "[" * 100_000, "", 0, "The output is n"),
    ("ok", [], "", 0, "must be a JSON object"),
    ("ok", OK | {"schema": "s.v2"}, "", 0, 'must be "s.v1", but is "s.v2"'),
    ("ok", OK | {"ok": 1}, "", 0, "`ok` must be true, but is 1"),
    ("ok", FAILED, "", 0, "`ok` must be true, but is false"),
    ("ok", {"schema": "s.v1", "ok": True}, "", 0, "`data` is missing"),
    ("ok", OK | {"error": ERROR}, "", 0, "has an `error`"),
    ("ok", OK | {"data": float("nan")}, "", 0, "NaN"),
    ("ok", '{"ok": false, ' + text(OK)[1:], "", 0, "appears twice"),
    ("err", FAILED, "", 0, "exited with 0"),
    ("err", FAILED, "", 1, "`error.exit_code` is 4, but the exit status is 1"),
    ("err", OK, "", 4, "`ok` must be false"),
    ("err", "", "", 4, "both streams are empty"),
    ("err", "", "warning\n" + text(FAILED), 4, "Stray text before"),
    ("err", "partial result", FAILED, 4, "not JSON"),
    ("err", FAILED | {"error": "no"}, "", 4, "`error` must be an object"),
    ("err", FAILED | {"error": ERROR | {"exit_code": True}}, "", 1, "must be an integer"),
    *[
        ("err", FAILED | {"error": {k: v for k, v in ERROR.items() if k != key}}, "", 4, key)
        for key in ERROR
    ],
]


def test_envelopes_that_break_it(printer):
    cli = printer()
    for kind, stdout, stderr, status, message in BROKEN:
        with pytest.raises(AssertionError) as failure:
            getattr(cli, f"run_json_{kind}")(text(stdout), text(stderr), status)
        assert message in str(failure.value).partition("\ncommand:")[0]


def test_output_that_is_not_utf8_is_no_envelope(sh):
    script = r"""printf '{"ok": true, "data": "\351"}'"""
    assert b"\xe9" in sh.run(script).stdout_bytes
    with pytest.raises(AssertionError, match="not UTF-8"):
        sh.run_json_ok(script)


def test_another_envelope_is_given_as_a_type(printer):
    import pydantic

    @dataclasses.dataclass
    class Result:
        items: list[int]

    class Problem(pydantic.BaseModel):
        status: int

    cli = printer(schema=None, envelope=Result, error_envelope=Problem)
    assert cli.run_json_ok('{"items": [1]}', "", 0) == Result([1])
    assert cli.run_json_err("", '{"status": 404}', 1).status == 404
    with pytest.raises(AssertionError, match=r"does not fit Result.*items\[0\]"):
        cli.run_json_ok('{"items": ["1"]}', "", 0)
    with pytest.raises(AssertionError, match="does not fit Problem"):
        cli.run_json_err('{"status": "404"}', "", 1)
    with pytest.raises(AssertionError, match="`ok` must be true"):
        cli.run_json_ok('{"items": [], "ok": false}', "", 0)


@pytest.mark.parametrize("stdin", ["it's $HOME", b"\0\xff" * 400], ids=["text", "bytes"])
def test_a_failure_can_be_pasted_and_keeps_secrets(sh, stdin):
    script = 'cksum; pwd; echo "$WORD $API_KEY $URL" >&2; exit 3'
    secrets = {"API_KEY": "sk-0123456789", "URL": "postgres://me:hunter2@db/x"}
    with pytest.raises(AssertionError) as failure:
        sh.run_ok(script, stdin=stdin, env={"WORD": "a 'b'", **secrets})
    message = str(failure.value)
    assert f"folder:  {sh.folder}\nstatus:  exit status 3\nstdout:\n" in message
    assert "stderr:\n  a 'b' <API_KEY> <URL>\n" in message
    assert "sk-0123" not in message and "hunter2" not in message
    paste = message.partition("to repeat it:\n")[2]
    again = subprocess.run(paste, shell=True, env=secrets, capture_output=True, text=True)
    assert again.stdout == sh.run(script, stdin=stdin).stdout
    assert (again.returncode, again.stderr) == (3, f"a 'b' {' '.join(secrets.values())}\n")


def test_a_program_that_cannot_start(cli_harness):
    with pytest.raises(AssertionError, match=r"Cannot start.*no-such-program"):
        cli_harness("no-such-program").run()
    with pytest.raises(TypeError, match="Unknown option `input`"):
        cli_harness("cat").run(input="x")


DAEMON = "import os, time\nif pid := os.fork(): print(pid)\nelse: "
DAEMON += "os.setsid(); os.close(1); os.close(2); time.sleep(300)"


def running(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def test_a_timeout_fails_with_the_output_so_far_and_ends_the_tree(sh):
    with pytest.raises(AssertionError, match="status:  timed out") as failure:
        sh.run("sleep 300 & echo $!; wait", timeout=1)
    assert not running(int(re.search(r"stdout:\n  (\d+)", str(failure.value))[1]))


def test_a_daemon_lasts_between_calls_and_ends_with_the_harness():
    with Cli([sys.executable, "-Sc"]) as python:
        pid = int(python.run_ok(DAEMON).stdout)
        python.run_ok("pass")
        assert running(pid)
    assert not running(pid) and not python.folder.exists()


def test_output_is_pinned_without_temporary_paths(cli_harness, tmp_path):
    sh = cli_harness(["sh", "-c"], root=tmp_path / "é x")
    run = sh.run('pwd; echo "$TMPDIR/a"; printf %s "$HOME" >&2', sh.folder / "f")
    assert run.masked.stdout == "<project>\n<tmp>/a\n"
    assert run.transcript.endswith(
        " '<project>/f'\n<project>\n<tmp>/a\n[stderr]\n<home>\n[no newline]\n[exit status 0]\n"
    )
    assert sh.mask(json.dumps([str(sh.home)])) == '["<home>"]'
