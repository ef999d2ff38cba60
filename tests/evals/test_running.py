import asyncio
import itertools
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from pinfold.core.errors import BadInput
from pinfold.evals import Case, Outcome, evaluate, evaluate_async

YES = Outcome({"verdict": "yes"})
CASES = [Case(f"c{n}", "plain", n, {"verdict": "yes"}) for n in range(12)]


@pytest.mark.parametrize("kind", ["threads", "async", "executor"])
def test_exactly_the_allowed_number_run_at_once(kind):
    running, peaks, progress = set(), [], []
    together, together_async = threading.Barrier(4, timeout=60), asyncio.Barrier(4)

    def task(case):
        running.add(case.id)
        together.wait()
        peaks.append(len(running))
        together.wait()
        running.remove(case.id)
        return YES

    async def task_async(case):
        running.add(case.id)
        await together_async.wait()
        peaks.append(len(running))
        running.remove(case.id)
        return YES

    with ThreadPoolExecutor(12) as pool:
        evaluate(
            CASES,
            task_async if kind == "async" else task,
            concurrency=4,
            executor=pool if kind == "executor" else None,
            progress=lambda *count: progress.append(count),
        ).assert_passed()
    assert max(peaks) == 4
    assert progress == [(n + 1, 12) for n in range(12)]


def test_a_case_that_hangs_counts_against_the_score():
    release = threading.Event()

    async def stubborn(case):
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            return YES

    for task in (stubborn, lambda case: release.wait() and YES, lambda case: stubborn(case)):
        report = evaluate(CASES[:2], task, timeout=0.01, check=False)
        assert report.stages["verdict"].confusion == {"yes": {"(timed out)": 2}}
    release.set()
    evaluate(CASES, lambda case: YES, timeout=60).assert_passed()


def test_an_async_task_can_stay_on_the_callers_loop():
    async def main():
        loop = asyncio.get_running_loop()

        async def task(case):
            assert asyncio.get_running_loop() is loop
            if case.input == 0:
                raise asyncio.CancelledError
            return YES

        with pytest.raises(BadInput, match="evaluate_async"):
            evaluate(CASES, task)
        return await evaluate_async(CASES, task, concurrency=3, check=False)

    stage = asyncio.run(main()).stages["verdict"]
    assert (stage.exact, stage.errors) == (11, 1)


class Payer:
    """A task that is interrupted once, at case 5."""

    def __init__(self):
        self.paid, self.armed = [], True

    def sync(self, case):
        if case.input == 5 and self.armed:
            self.armed = False
            raise KeyboardInterrupt
        self.paid.append(case.input)
        return Outcome({"verdict": "yes"}, ["a leak, found early"] * (case.input == 0))

    async def later(self, case):
        await asyncio.sleep(0)
        return self.sync(case)


@pytest.mark.parametrize("kind", ["inline", "threads", "async", "executor"])
def test_an_interrupted_run_resumes_without_paying_twice(kind):
    payer = Payer()
    task = payer.later if kind == "async" else payer.sync
    with ThreadPoolExecutor(2) as pool:
        options = {"executor": pool} if kind == "executor" else {}
        options |= {"concurrency": 1 if kind == "inline" else 3, "resume": True, "check": False}
        with pytest.raises(KeyboardInterrupt):
            evaluate(CASES, task, **options)
        report = evaluate(CASES, task, **options)
        assert sorted(payer.paid) == list(range(12))
        assert report.run.resumed >= 3
        assert [failure.case for failure in report.critical] == ["c0"]
        assert evaluate(CASES, task, **options).run.resumed == 0  # a finished run is not a cache


def interrupt(payer):
    with pytest.raises(KeyboardInterrupt, match="--eval-resume"):
        evaluate(CASES, payer.sync)


def test_answers_are_kept_only_on_request_and_only_from_the_last_run():
    payer = Payer()
    interrupt(payer)
    assert evaluate(CASES, payer.sync, check=False).run.resumed == 0
    interrupt(payer := Payer())
    payer.armed = True
    with pytest.raises(KeyboardInterrupt):  # a new run, stopped before it has any answer
        evaluate(CASES[5:], payer.sync)
    assert evaluate(CASES, payer.sync, resume=True, check=False).run.resumed == 0


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("app.py", "files"),
        ("prompt.txt", "files"),
        (".env", "files"),
        ("variable", "environment"),
        ("model", "options"),
        ("mode", "options"),
        ("case", None),
    ],
)
def test_answers_are_not_kept_across_a_change(change, named, monkeypatch):
    payer = Payer()
    interrupt(payer)
    dataset = CASES
    options = {"resume": True, "check": False}
    if change == "variable":
        monkeypatch.setenv("DESK_PROMPT", "new")
    elif change == "model":
        options["model"] = "other"
    elif change == "mode":
        monkeypatch.setattr(sys, "argv", ["pytest", "--model-mode", "live"])
    elif change == "case":
        dataset = [Case(case.id, "plain", case.input + 100, case.expected) for case in CASES]
    else:
        Path(change).write_text("new")
    report = evaluate(dataset, payer.sync, **options)
    assert report.run.resumed == 0
    assert named is None or f"started afresh, since its {named} changed" in str(report)


def test_a_change_to_a_file_that_git_ignores_is_seen(project, monkeypatch):
    project.write({".gitignore": ".env\n*.log", ".env": "MODEL=good"}).commit()
    monkeypatch.chdir(project.root)
    for name, kept in (("run.log", 5), (".env", 0)):
        interrupt(payer := Payer())
        project.write({name: "MODEL=bad"})
        report = evaluate(CASES, payer.sync, resume=True, check=False)
        assert (report.run.resumed, report.run.dirty) == (kept, False)


def test_a_recording_run_asks_every_case_again(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["pytest", "--model-mode=record"])
    payer = Payer()
    with pytest.raises(KeyboardInterrupt, match="cannot be resumed"):
        evaluate(CASES, payer.sync)
    assert evaluate(CASES, payer.sync, resume=True, check=False).run.resumed == 0


def test_a_killed_process_resumes(project):
    script = """
        import os, sys
        from pinfold.evals import *
        def task(case):
            if case.input == int(sys.argv[1]):
                os.kill(os.getpid(), 9)
            with open("calls.log", "a") as log:
                print(case.input, file=log)
            return Outcome({"v": 1})
        evaluate([Case(str(n), "x", n, {"v": 1}) for n in range(6)], task, resume=True)
        """
    project.write({"run.py": script}).commit()
    assert project.run(sys.executable, "run.py", 4).returncode == -signal.SIGKILL
    [journal] = project.root.glob(".git/pinfold/evals/*")
    journal.write_bytes(journal.read_bytes() + b'\n["cut sho')
    assert "4 answer(s) kept" in project.run(sys.executable, "run.py", -1).stdout
    assert (project.root / "calls.log").read_text().split() == list("012345")


def test_progress_is_drawn_only_on_a_terminal(monkeypatch, capsys):
    clock = itertools.count()
    monkeypatch.setattr("pinfold.evals.progress.time", SimpleNamespace(monotonic=clock.__next__))
    monkeypatch.setenv("TERM", "xterm")
    for name in ("PYTEST_XDIST_WORKER", "PYTEST_CURRENT_TEST"):
        monkeypatch.delenv(name, raising=False)
    evaluate(CASES, lambda case: YES)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    evaluate(CASES, lambda case: YES)
    assert "3/12, about 9.0s left" in capsys.readouterr().err


def test_a_dask_cluster_runs_the_cases():
    from distributed import Client

    def task(case):
        if not case.input:
            raise ValueError("on the worker")
        return Outcome({"verdict": "yes"}, output=os.getpid())

    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with Client(host="127.0.0.1", **options) as client:
        report = evaluate(CASES, task, executor=client.get_executor(), repeats=2, check=False)
    stage = report.stages["verdict"]
    assert (stage.exact, stage.errors) == (11, 1)
    assert int(report.cases[1].attempts[0].output) != os.getpid()


def test_a_broken_executor_counts_against_the_score():
    with ThreadPoolExecutor() as pool:
        pass
    report = evaluate(CASES, lambda case: YES, executor=pool, check=False)
    assert report.stages["verdict"].errors == 12


def test_resuming_tries_a_crash_again_but_never_what_was_critical():
    cases = [Case(name, expected={"v": "yes"}, critical={"v": ["no"]}) for name in "abcd"]
    answers = {
        "a": lambda: 1 / 0,
        "b": lambda: Outcome(None, ["a leak"]),
        "c": lambda: Outcome({"v": "no"}),  # critical, and with no output for the scorer
        "d": lambda: signal.default_int_handler(signal.SIGINT, None),
    }

    def task(case):
        return answers.pop(case.id, lambda: Outcome({"v": "yes"}, output="fine"))()

    options = {"scorers": {"fine": lambda case, output: True}, "resume": True, "check": False}
    with pytest.raises(KeyboardInterrupt):
        evaluate(cases, task, **options)
    assert {failure.case for failure in evaluate(cases, task, **options).critical} == {"b", "c"}
