"""The table of fault against check that ends a pytest run."""

from typing import Any

from pinfold.core.text import columns


def fault_table(rows: list[dict[str, Any]]) -> str:
    checks = list(dict.fromkeys(check for row in rows for check in row["named"] + row["seen"]))
    cells = {(True, True): "caught", (True, False): "MISSED", (False, True): "OTHER"}
    table = [["fault", *checks, "verdict"]]
    for row in rows:
        marks = [cells.get((check in row["named"], check in row["seen"]), ".") for check in checks]
        verdict = "ok" if row["verdict"] == "caught" else f"FAILED: {row['verdict']}"
        table.append([row["fault"], *marks, verdict])
    return columns(table)
