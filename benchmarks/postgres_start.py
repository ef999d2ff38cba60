"""The server against pytest-postgresql: python benchmarks/postgres_start.py

Both use the same binaries, start a server, and give each test a migrated database and an open
connection to it. pytest-postgresql cannot run as root, so root runs both as `nobody`;
BENCH_PYTHON can name an interpreter that `nobody` may run.
"""

import json
import os
import shutil
import statistics

from golden_bench import environment, pytest

from pinfold.postgres.sources import find_source

ROUNDS = 5  # each a run with an empty cache, and one after it
TESTS = 41

SHARED = f"""
import json, time, psycopg, pytest
SCHEMA = ";".join(f"create table t{{n}} (id serial primary key, doc jsonb)" for n in range(10))
marks = []
def pytest_runtestloop(): marks.append(time.perf_counter())
def pytest_runtest_call(): marks.append(time.perf_counter())
def pytest_unconfigure(): json.dump(marks, open("marks.json", "w"))
@pytest.fixture(params=range({TESTS}), autouse=True)
def many(): pass
"""
TOOLS = {
    "pinfold": """
def pytest_pinfold_migrate(url):
    with psycopg.connect(url) as connection: connection.execute(SCHEMA)
@pytest.fixture
def connection(fresh_postgres):
    with fresh_postgres.connect() as connection: yield connection
""",
    "pytest-postgresql": """
from pytest_postgresql import factories
def migrate(**login):
    with psycopg.connect(**login) as connection: connection.execute(SCHEMA)
server = factories.postgresql_proc(executable="BINARIES/pg_ctl", load=[migrate])
connection = factories.postgresql("server")
""",
}
PLUGINS = {"pinfold": "pinfold.plugin", "pytest-postgresql": "pytest_postgresql.plugin"}
TEST = """def test(connection): connection.execute("insert into t1 (doc) values ('{}')")"""


def main() -> None:
    binaries = find_source(".").place
    user = "nobody" if os.geteuid() == 0 else None
    figures: dict[str, dict[str, list[float]]] = {}
    with environment("pytest-postgresql", "psycopg[binary]") as (python, scratch):
        for turn in range(2 * ROUNDS):
            for name, source in TOOLS.items():
                folder = scratch / name
                folder.mkdir(exist_ok=True)
                if user:
                    shutil.chown(folder, user)
                (folder / "conftest.py").write_text(SHARED + source.replace("BINARIES", binaries))
                (folder / "test_it.py").write_text(TEST)
                os.environ["XDG_CACHE_HOME"] = str(folder / f"cache-{turn // 2}")
                whole = pytest(
                    python, folder, "-p", PLUGINS[name], f"--basetemp={folder}/tmp", user=user
                )
                start, first, *_, last = json.loads((folder / "marks.json").read_text())
                for figure, seconds in {
                    f"first connection, {'later runs' if turn % 2 else 'first run'}": first - start,
                    "each further test": (last - first) / (TESTS - 1),
                    f"whole run of {TESTS} tests": whole,
                }.items():
                    figures.setdefault(figure, {}).setdefault(name, []).append(seconds)
    for figure, taken in figures.items():
        ours, peer = (statistics.median(taken[name]) * 1000 for name in TOOLS)
        print(
            f"{figure}: pinfold {ours:.0f} ms, pytest-postgresql {peer:.0f} ms; {peer / ours:.1f}x"
        )


if __name__ == "__main__":
    main()
