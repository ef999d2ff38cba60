"""Keep the environment's secrets out of reports: an SDK's error may quote its key."""

from pinfold.core.secrets import find_secrets, peek_environment, scrub
from pinfold.evals.attempts import Attempt


class Redactor:
    def __init__(self) -> None:
        self._secrets = find_secrets(peek_environment())

    def __call__(self, result: Attempt) -> None:
        result.error = result.error and self._hide(result.error)
        result.output = result.output and self._hide(result.output)
        result.critical = [self._hide(reason) for reason in result.critical]

    def _hide(self, text: str) -> str:
        return scrub(text, self._secrets, lambda name: "[redacted]")
