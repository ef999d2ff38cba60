"""What a harness call adds to a bare `subprocess.run`: python benchmarks/harness_call.py"""

import statistics
import subprocess
import time

from pinfold.harness import Cli

ROUNDS = 300
ENVELOPE = '{"schema": "bench.v1", "ok": true, "data": %s}'
ROWS = "[" + ",".join(f'{{"id": {n}, "title": "task {n}"}}' for n in range(1000)) + "]"


def compare(title, bare, harness):
    """Interleaved, so that both meet the same load."""
    times = {bare: [], harness: []}
    for _ in range(ROUNDS):
        for call, seen in times.items():
            began = time.perf_counter()
            call()
            seen.append((time.perf_counter() - began) * 1000)
    first, second = map(statistics.median, times.values())
    print(f"| {title} | {first:.2f} ms | {second:.2f} ms | {second - first:+.2f} ms |")


def main():
    print("| Call | `subprocess.run` | Harness | Added |\n| --- | --- | --- | --- |")
    with Cli("cat", schema="bench.v1") as cli:
        cli.write({"small": ENVELOPE % "[]", "large": ENVELOPE % ROWS})

        def bare(*arguments, **options):
            command = ["cat", *arguments]
            return lambda: subprocess.run(command, cwd=cli.folder, capture_output=True, **options)

        compare("`run`", bare("small"), lambda: cli.run("small"))
        compare("`run` with stdin", bare(input=b"text"), lambda: cli.run(stdin=b"text"))
        compare("`run_json_ok`", bare("small"), lambda: cli.run_json_ok("small"))
        compare("`run_json_ok`, 1,000 rows", bare("large"), lambda: cli.run_json_ok("large"))


if __name__ == "__main__":
    main()
