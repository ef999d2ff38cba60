"""The table of fault against check that ends a pytest run."""

from typing import Any


def fault_table(rows: list[dict[str, Any]]) -> list[str]:
    checks = list(dict.fromkeys(check for row in rows for check in row["named"] + row["seen"]))
    cells = {(True, True): "caught", (True, False): "MISSED", (False, True): "OTHER"}
    table = [["fault", *checks, "verdict"]]
    for row in rows:
        marks = [cells.get((one in row["named"], one in row["seen"]), ".") for one in checks]
        verdict = "ok" if row["verdict"] == "caught" else f"FAILED: {row['verdict']}"
        table.append([row["fault"], *marks, verdict])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in table]
