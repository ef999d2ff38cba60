"""Keep the environment's secrets out of reports: an SDK's error may quote its key."""

import os
import re

from pinfold.evals.attempts import Attempt

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_|$)", re.IGNORECASE)
_SHAPES = [r"\bsk-[\w-]{16,}", r"\bAIza[\w-]{30,}", r"(?<=Bearer )[\w.~+/-]{16,}"]


class Redactor:
    def __init__(self) -> None:
        named = (value for name, value in os.environ.items() if _SECRET_NAME.search(name))
        values = sorted((value for value in named if len(value) >= 8), key=len, reverse=True)
        self._secret = re.compile("|".join([*map(re.escape, values), *_SHAPES]))

    def __call__(self, result: Attempt) -> None:
        result.error = result.error and self._hide(result.error)
        result.output = result.output and self._hide(result.output)
        result.critical = [self._hide(reason) for reason in result.critical]

    def _hide(self, text: str) -> str:
        text = self._secret.sub("[redacted]", text)
        return re.sub(r"(://[^\s:/@]*:)[^\s/@]+@", r"\1[redacted]@", text)
