import sqlite3
import zlib
from contextlib import closing

import msgspec
import pytest

from pinfold.core.git import Workspace
from pinfold.gate.store.database import Row, Store
from pinfold.gate.store.records import State

SECRET = "hunter2-correct-horse"
KEYS = "os.getenv('TOKEN') != eval('getattr(1, %r, 0)' % 'sk_live_key')"
FILES = {
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "app.py": "".join(f"def f{n}():\n    return 'literal number {n}'\n" for n in range(6)),
    "tests/test_app.py": "import os, app\n"
    + "".join(f"def test_{n}():\n    assert app.f{n}() != {KEYS}\n" for n in range(6)),
}


@pytest.fixture
def clone(project, make_project):
    project.write(FILES).commit()

    def make(name):
        other = make_project(name)
        other.git("clone", "-q", str(project.root), ".")
        other.env["TOKEN"] = SECRET
        return other

    return make


def exported(where, path, *arguments):
    ran = where.json("gate", *arguments)["data"]["selected"]
    assert where.json("store", "export", path)["ok"]
    return ran


def test_fresh_clone_runs_only_what_its_branch_changed(clone, tmp_path):
    exported(clone("ci"), record := tmp_path / "record")
    mine = clone("mine").write({"app.py": FILES["app.py"].replace("number 3", "three")})
    assert mine.json("store", "import", record)["data"]["differences"] == []
    assert mine.json("gate")["data"]["selected"] == ["tests/test_app.py::test_3"]

    other = clone("other")
    other.env["TZ"] = "Asia/Tokyo"
    assert other.json("store", "import", record)["data"]["differences"][0].startswith("$TZ")
    assert "$TZ" in other.json("gate")["data"]["full"]

    whole = zlib.decompress(record.read_bytes().partition(b"\n")[2])
    whole += b"".join(map(zlib.decompress, msgspec.msgpack.decode(whole)["blobs"].values()))
    assert b"test_3" in whole and b"TOKEN" in whole
    assert not any(one in whole for one in (SECRET.encode(), b"literal number", b"sk_live_key"))


def test_exports_of_shards_merge(clone, tmp_path):
    files = [tmp_path / f"shard{own}" for own in range(1, 6)]
    ran = [
        exported(clone(f"ci{own}"), path, f"--shard={own}/5") for own, path in enumerate(files, 1)
    ]
    assert sorted(id for ids in ran for id in ids) == [
        f"tests/test_app.py::test_{n}" for n in range(6)
    ]
    partial, whole = clone("partial"), clone("whole")
    assert partial.json("store", "import", *files[1:])["data"]["states"] == 1
    assert partial.json("gate")["data"]["selected"] == ran[0]
    assert whole.json("store", "import", *files)["data"]["tests"] == 6
    assert whole.json("gate")["data"]["selected"] == []


def test_bad_files_are_refused_and_prune_keeps_the_newest(clone, tmp_path):
    mine, record = clone("mine"), tmp_path / "record"
    assert mine.json("store", "export", record)["error"]["code"] == "no_record"
    exported(mine, record)
    good = record.read_bytes()
    for content, said in (
        (good[:-20], "damaged"),
        (good + good, "a file of its own"),
        (b"PK\x03\x04", "not written by"),
        (good.replace(b"record 2", b"record 99", 1), "newer pinfold"),
    ):
        record.write_bytes(content)
        assert said in mine.json("store", "import", record)["error"]["message"]

    mine.write({"app.py": FILES["app.py"] + "# note\n"}).json("gate")
    assert mine.json("store", "prune", "--keep=1")["data"]["states"] == 1
    data = mine.write({"app.py": FILES["app.py"].replace("number 1", "one")}).json("gate")["data"]
    assert data["selected"] == ["tests/test_app.py::test_1"]
    assert mine.json("store", "prune", "--keep=0")["data"]["states"] == 0


def test_a_file_whose_record_is_lost_runs(shop_gate, project):
    shop_gate()
    store = Store(Workspace(project.root))
    blob = store.state(store.rows()[0].id).files["tests/test_tax.py"].blob
    store.write(("DELETE FROM blobs WHERE id = ?", [(blob,)]))
    store.close()
    shop_gate.edit("tax.py", "20", "21")
    assert shop_gate.ran(error="tests_failed") == ["test_other", "test_rate"]


@pytest.fixture
def open_store(tmp_path, monkeypatch):
    monkeypatch.setenv("PINFOLD_STORE", str(tmp_path))
    opened = []
    yield lambda: opened.append(Store(Workspace(tmp_path))) or opened[-1]
    for store in opened:
        store.close()


def save(store, worktree):
    return store.save(State(b"salt", {}), Row(0, b"salt", "env", str(worktree), "", False))


def test_a_busy_work_tree_does_not_push_out_a_quiet_one(open_store, tmp_path):
    store = open_store()
    quiet, gone = save(store, tmp_path), save(store, tmp_path / "removed")
    for _ in range(40):
        save(store, "/")
    store.prune(age=0)
    assert (len(store.rows()), quiet in store.rows(), gone in store.rows()) == (17, True, False)


def test_of_two_gates_that_find_damage_only_the_first_starts_afresh(open_store, tmp_path):
    first, second = open_store(), open_store()
    save(first, "/"), save(second, "/")
    with closing(sqlite3.connect(first.path)) as connection, connection:
        connection.execute("UPDATE states SET salt = 1.5")
    assert first.rows() == []
    row = save(first, tmp_path)
    assert second.rows() == []
    assert "damaged" in second.troubles[0]
    assert open_store().rows() == [row]
