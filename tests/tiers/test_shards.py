"""`pinfold gate --shard` in a project with tiers. Each shard has a store of its own, as in CI."""

FILES = {
    "pyproject.toml": """
        [tool.pytest.ini_options]
        pythonpath = ["."]

        [tool.pinfold.tiers.unit]
        pytest = "tests/unit"

        [tool.pinfold.tiers.slow]
        pytest = "tests/slow"
        after = ["unit"]
    """,
    "tax.py": "def rate():\n    return 20\n",
    "tests/unit/test_unit.py": "def test_a(): pass\ndef test_b(): pass\n",
    "tests/slow/test_slow.py": "import tax\ndef test_c(): assert tax.rate() == 20\n",
}


def names(data):
    return [one.partition("::")[2] for one in data["selected"]]


def test_shards_cover_each_tier_once_and_their_records_merge(project, tmp_path):
    project.write(FILES).commit()
    ran, exports = [], [tmp_path / "1.bin", tmp_path / "2.bin"]
    for own, export in enumerate(exports, 1):
        env = {"PINFOLD_STORE": str(tmp_path / f"store{own}")}
        verdict = project.json("gate", f"--shard={own}/2", env=env)
        assert verdict["ok"], verdict  # also where a tier has no test for this shard
        ran += names(verdict["data"])
        assert project.json("store", "export", export, env=env)["ok"]
    assert sorted(ran) == ["test_a", "test_b", "test_c"]

    assert project.json("store", "import", *exports)["ok"]
    project.write({"tax.py": "def rate():\n    return 21\n"})
    data = project.json("gate")["data"]
    assert (names(data), data["failed"]) == (["test_c"], 1)


def test_shards_that_share_a_store_agree_and_leave_nothing_to_run(project):
    tests = "import tax\n" + "".join(f"def test_{n}(): tax.SEEN.append(1)\n" for n in range(4))
    tests += "def test_rate(): assert tax.rate() == 20 or tax.SEEN is None\n"
    tax = "SEEN = []\ndef rate(): return {}\n"
    project.write({**FILES, "tax.py": tax.format(20), "tests/unit/test_unit.py": tests}).commit()

    def shards():
        return sorted(
            n for own in "12" for n in names(project.json("gate", f"--shard={own}/2")["data"])
        )

    assert len(shards()) == 6
    assert names(project.json("gate")["data"]) == []
    project.write({"tax.py": tax.format(300)})
    assert shards() == ["test_c", "test_rate"]
