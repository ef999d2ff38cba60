import pytest

FILES = {
    "test_a.py": """
        import pytest
        def test_one(golden): golden.text("one", "1")
        @pytest.mark.skipif("config.option.verbose == 2")
        @pytest.mark.filterwarnings("default")
        def test_two(golden): golden.text("two", "2")
    """,
    "test_b.py": "def test_three(golden): golden.text('sub/three', '3')",
    "test_empty.py": "",
    "golden/one.txt": b"1\n",
    "golden/two.txt": b"2\n",
    "golden/sub/three.txt": b"3\n",
    "golden/sub/old.json": b"{}\n",
    "golden/README.md": b"no golden\n",
}


def unused(result):
    return [line for line in result.outlines if line.startswith("unused ")]


@pytest.mark.parametrize("options", [(), ("--golden-update",), ("-p", "xdist.plugin", "-n2")])
def test_a_complete_run_reports_them_and_deletes_nothing(suite, options):
    suite.write(FILES)
    result = suite.run(*options)
    assert (result.ret, unused(result)) == (0, ["unused golden/sub/old.json"])
    assert "sub/old.json" in suite.goldens()


@pytest.mark.parametrize(
    "options",
    [
        "-k one",
        "-m filterwarnings",
        "test_a.py",
        "test_a.py::test_one test_b.py",
        "--ignore=test_b.py",
        "--deselect=test_a.py::test_two",
        "-vv",
        "--setup-only",
        "--lf",
    ],
)
def test_a_narrowed_run_reports_none(suite, options):
    suite.write(FILES)
    result = suite.run(*options.split())
    assert (result.ret, unused(result)) == (0, [])


@pytest.mark.parametrize(
    "change",
    [
        {"conftest.py": "collect_ignore = ['test_b.py']"},
        {"conftest.py": "def pytest_collection_modifyitems(items): items.pop()"},
        {"test_b.py": "import pytest; pytest.importorskip('not_installed')"},
        {"test_b.py": "def test_three(golden): assert False"},
        {"test_b.py": "import pytest\ndef test_three(golden): pytest.xfail()"},
        {"test_b.py": "syntax error"},
    ],
    ids=["ignored", "dropped", "module skipped", "failed", "xfailed", "broken"],
)
def test_a_test_that_did_not_reach_its_golden_prevents_the_report(suite, change):
    suite.write(FILES | change)
    result = suite.run("--continue-on-collection-errors")
    assert result.parseoutcomes()["passed"] == 2
    assert unused(result) == []


@pytest.mark.parametrize(
    "change",
    [
        {"test_0.py": "import glob\ndef test_it(): open(glob.glob('*/sub/o*')[0]).close()"},
        {"test_0.py": "import glob\nopen(glob.glob('*/*/*.json')[0]).close()"},
        {"test_0.py": "import subprocess\ndef test(): subprocess.run(['ls', 'golden'])"},
        {"elsewhere/check.py": "open('../golden/sub/old.json')"},
        {"conftest.py": "import glob\nopen(glob.glob('golden/*/*.json')[0]).close()"},
    ],
    ids=["by a test", "at import", "by a child", "by another run", "by a conftest"],
)
def test_a_file_that_is_read_by_other_means_is_not_unused(suite, change):
    suite.write(FILES | change)
    result = suite.run()
    assert (result.ret, unused(result)) == (0, [])
