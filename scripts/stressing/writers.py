"""The commands that write a project's own files: goldens, cassettes and eval reports."""

import json
import re
from itertools import count
from pathlib import Path
from random import Random

from pinfold.core.errors import BadInput
from pinfold.evals import load_report
from pinfold.model import Reply, ScriptedModel
from stressing.place import Broken, Run, require
from stressing.scenario import Scenario

PYTEST = ("pytest", "-q", "--tb=short", "-p", "no:cacheprovider")


class Goldens(Scenario):
    command = (*PYTEST, "--golden-update")
    _FILES = 60

    def __init__(self, home: Path, chance: Random) -> None:
        super().__init__(home, chance)
        self.written = self.place.root / "golden"
        self._before: dict[str, bytes] = {}
        self.place.write(
            "test_it.py",
            f"""
            import pathlib, pytest

            @pytest.mark.parametrize("first", range(0, {self._FILES}, 10))
            def test_it(golden, first):
                for n in range(first, first + 10):
                    golden.json(f"g{{n}}", [n, pathlib.Path("version").read_text() * 20_000])
            """,
        )

    def change(self) -> None:
        self.version += 1
        self.place.write("version", str(self.version))

    def inspect(self, run: Run) -> None:
        old = []
        for n in range(self._FILES):
            path = self.written / f"g{n}.json"
            new = f"{json.dumps([n, str(self.version) * 20_000], indent=2)}\n".encode()
            found = path.read_bytes() if path.exists() else None
            require(found in (new, self._before.get(path.name)), "damaged file", path.name)
            self._before[path.name] = found
            old += [path.name] * (found != new)
        require(run.code or not old, "lost record", f"the update finished without {old}")
        plain = self.place.run(*PYTEST, "--tb=no")
        require(plain.code or not old, "false green", f"{old} are out of date")
        require(plain.code == bool(old), "wrong verdict", plain.output[-2000:])


class Cassettes(Scenario):
    """Each prompt holds the reply before it, so a recording replays only if it is whole."""

    command = (*PYTEST, "--model-mode=record")
    _TESTS = 6

    def __init__(self, home: Path, chance: Random) -> None:
        super().__init__(home, chance)
        self.written, self._log = self.place.root / "cassettes/talk@v1", home / "finished"
        self._upstream, serial = ScriptedModel(), count()
        self._upstream.when().reply(lambda _: Reply(f"version {self.version}. {next(serial)}"))
        self.place.env |= {"OPENAI_BASE_URL": f"{self._upstream.url}/v1", "OPENAI_API_KEY": "none"}
        self.place.write(
            "conftest.py",
            f"""
            def pytest_runtest_logfinish(nodeid):
                with open({str(self._log)!r}, "a") as log:
                    log.write(nodeid + "\\n")
            """,
        )
        self.place.write(
            "test_it.py",
            f"""
            import json, time, urllib.request, pytest

            @pytest.mark.parametrize("n", range({self._TESTS}))
            def test_it(scripted_model, n):
                scripted_model.load("talk@v1")
                messages = []
                for turn in range(3):
                    said = f"case-{{n // 2}}: {{n}} {{turn}}"
                    messages.append({{"role": "user", "content": said}})
                    body = json.dumps({{"model": "m", "messages": messages}}).encode()
                    url = scripted_model.url + "/v1/chat/completions"
                    with urllib.request.urlopen(url, body) as answer:
                        text = json.load(answer)["choices"][0]["message"]["content"]
                    messages.append({{"role": "assistant", "content": text}})
                    print(f"heard {{n}} {{text}}")
                    time.sleep(0.02 * (scripted_model.mode == "record"))
            """,
        )

    def change(self) -> None:
        self.version += 1
        self._log.write_text("")

    def inspect(self, run: Run) -> None:
        finished = set(re.findall(r"\[(\d+)]", self._log.read_text()))
        require(run.code or len(finished) == self._TESTS, "false green", run.output[-2000:])
        replay = self.place.run(*PYTEST, "-s")
        require(not replay.code, "damaged file", replay.output[-2000:])
        new = set(re.findall(rf"heard (\d+) version {self.version}\.", replay.stdout))
        require(finished <= new, "lost record", f"of the tests {finished - new}")

    def close(self) -> None:
        self._upstream.close()
        super().close()


class Eval(Scenario):
    command = PYTEST
    _CASES, _THREADS = 120, 4

    def __init__(self, home: Path, chance: Random) -> None:
        super().__init__(home, chance)
        self.written, self._log = self.place.root / "evals/reports", home / "calls"
        self._reports: set[Path] = set()
        self._wrong: int | None = None  # the case that the application gets wrong
        rows = (f"{n},plain,{n},yes\n" for n in range(self._CASES))
        self.place.write("cases.csv", "id,category,input,expected.verdict\n" + "".join(rows))
        self.place.write(
            "test_it.py",
            f"""
            import pathlib, time
            from pinfold.evals import Outcome, evaluate, load_cases

            def test_it():
                def task(case):
                    time.sleep(0.01)
                    with open({str(self._log)!r}, "a") as log:
                        log.write(case.id + "\\n")
                    wrong = case.id == pathlib.Path("prompt").read_text().split()[0]
                    return Outcome(stages={{"verdict": "no" if wrong else "yes"}})

                evaluate(load_cases("cases.csv"), task, concurrency={self._THREADS}, resume=True)
            """,
        )
        self.place.commit()

    def change(self) -> None:
        self.version += 1
        self._wrong = self.chance.choice((None, self.chance.randrange(self._CASES // 4)))
        self.place.write("prompt", f"{self._wrong} {self.version}")
        self._log.write_text("")

    def inspect(self, run: Run) -> None:
        require(run.code or self._wrong is None, "false green", f"case {self._wrong} is wrong")
        reported = self._new_reports()
        require(run.code or reported, "lost record", "a finished eval left no report")
        if self.chance.random() < 0.4:  # the answers so far are of another application
            self.change()
        elif reported:
            self._log.write_text("")
        again = self.place.run(*PYTEST)
        require(again.code or self._wrong is None, "false green", f"case {self._wrong} is wrong")
        require(again.code == (self._wrong is not None), "wrong verdict", again.output[-2000:])
        require(self._new_reports(), "lost record", "a finished eval left no report")
        twice = len(self._log.read_text().split()) - self._CASES
        require(twice <= self._THREADS, "lost record", f"{twice} answers were paid for twice")

    def _new_reports(self) -> set[Path]:
        found = {one for one in self.written.glob("*") if one.name[0] != "."}
        require(found >= self._reports, "lost record", self._reports - found)
        new, self._reports = found - self._reports, found
        for path in new:
            if path.suffix == ".html":
                require(path.read_text().strip().endswith("</html>"), "damaged file", path.name)
            try:
                cases = load_report(path.with_suffix(".json")).cases
            except BadInput as error:
                raise Broken(f"damaged file: {error}") from None
            require(len(cases) == self._CASES, "damaged file", path.name)
        return new
