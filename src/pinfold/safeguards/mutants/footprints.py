"""The gate as a program, on exactly the pytest arguments given: `record|select ANSWER ARGS...`.

After `select`, ANSWER holds every test that the tree's changes may reach, and perhaps more.
"""

import json
import sys

from pinfold.core.errors import PinfoldError
from pinfold.core.files import write_atomically
from pinfold.gate import Gate, GateRequest


def main(mode: str, answer: str, *arguments: str) -> None:
    request = GateRequest(
        arguments=list(arguments), everything=mode == "record", dry_run=mode == "select", warm=False
    )
    try:
        with Gate(request) as gate:
            result = gate.execute()
    except PinfoldError as error:
        sys.exit(str(error))
    write_atomically(answer, json.dumps(result.selected))


if __name__ == "__main__":
    main(*sys.argv[1:])
