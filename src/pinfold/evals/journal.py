"""Keep each answer as it arrives, so that a run which is cut short need not be paid for twice.

A journal holds the answers of one run, and of its resumptions. Its name holds the state that they
depend on, so another state finds another journal. It goes once its run is complete.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from pinfold.core.git import Workspace
from pinfold.evals.attempts import Attempt
from pinfold.evals.cases import Case, digest_of

_VERSION = 2
_SUFFIX = f".v{_VERSION}.jsonl"


class Journal:
    """`run` tells this eval from others; `state` is all that its answers are known to depend on."""

    def __init__(self, workspace: Workspace, run: str, state: str) -> None:
        folder = Path(workspace.make_state_dir(), "evals")
        folder.mkdir(exist_ok=True)
        self._path = folder / f"{run}-{state}{_SUFFIX}"
        self._run = run
        self._file = open(self._path, "ab", buffering=0)  # noqa: SIM115

    @staticmethod
    def key(case: Case) -> str:
        labels = (case.expected, case.acceptable, case.critical, case.reference)
        return digest_of(case.id, case.category, case.input, case.metadata, *labels)

    def read(self) -> dict[tuple[str, int], Attempt]:
        answers = {}
        decoder = msgspec.json.Decoder(tuple[str, int, Attempt])
        for line in self._path.read_bytes().splitlines():
            with suppress(msgspec.DecodeError):  # a line that the interruption cut short
                key, repeat, attempt = decoder.decode(line)
                answers[key, repeat] = attempt
        return answers

    def add(self, key: str, repeat: int, attempt: Attempt) -> None:
        self._file.write(b"\n" + msgspec.json.encode((key, repeat, attempt)))

    def other_states(self) -> list[str]:
        """Those under which this eval has left answers."""
        paths = self._path.parent.glob(f"{self._run}-*{_SUFFIX}")
        return [
            path.name.removeprefix(f"{self._run}-").removesuffix(_SUFFIX)
            for path in paths
            if path != self._path and path.stat().st_size
        ]

    def clear(self) -> None:
        self._file.truncate(0)

    def close(self) -> None:
        self._file.close()

    def discard(self) -> None:
        for path in self._path.parent.glob(f"{self._run}-*"):
            path.unlink(missing_ok=True)
