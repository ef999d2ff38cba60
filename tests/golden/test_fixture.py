import shlex

import pytest

XDIST = ("-p", "xdist.plugin", "-n", "2")


def test_a_missing_golden_fails_until_the_printed_command_writes_it(suite):
    suite.write(
        {
            "test_a.py": """
                import pytest
                @pytest.mark.parametrize("case", ["it's a/b"])
                def test_it(golden, case):
                    golden.json("api/error", b'{"b":1.10,"a":null}')
                    golden.text("help", "usage")
            """
        }
    )
    result = suite.run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*golden/api/error.json is missing*", '*+  "b": 1.10,'])
    assert suite.goldens() == {}

    command = result.stdout.str().partition("To accept it: pytest ")[2].partition(" (or")[0]
    result = suite.run(*shlex.split(command))
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["created golden/api/error.json", "created golden/help.txt"])
    assert suite.goldens() == {
        "api/error.json": b'{\n  "b": 1.10,\n  "a": null\n}\n',
        "help.txt": b"usage\n",
    }
    suite.run().assert_outcomes(passed=1)
    suite.run("--golden-update").stdout.fnmatch_lines(["No golden was changed."])


def test_every_part_of_the_contract_shows_as_a_diff(suite):
    golden = b'{\n  "a": 1.10,\n  "b": 1e3,\n  "c": null\n}\n'
    changed = [
        '{"a":1.1,"b":1e3,"c":null}',
        '{"a":1.10,"b":1000,"c":null}',
        '{"b":1e3,"a":1.10,"c":null}',
        '{"a":1.10,"b":1e3}',
    ]
    suite.write({f"golden/{n}.json": golden for n in range(4)})
    suite.write(
        {
            "test_a.py": f"""
                import pytest
                @pytest.mark.parametrize("n", range(4))
                def test_it(golden, n):
                    golden.json(str(n), {changed}[n])
            """
        }
    )
    result = suite.run()
    result.assert_outcomes(failed=4)
    result.stdout.fnmatch_lines(["*--- golden", "*+++ actual", '*-  "a": 1.10,', '*+  "a": 1.1,'])
    assert set(suite.goldens().values()) == {golden}
    suite.run("--golden-update").stdout.fnmatch_lines(
        [f"updated golden/{n}.json" for n in range(4)]
    )
    suite.run().assert_outcomes(passed=4)


def test_update_is_refused_in_ci(suite, monkeypatch):
    suite.write({"test_a.py": "def test_it(golden): golden.text('a', 'x')"})
    monkeypatch.setenv("CI", "true")
    result = suite.run("--golden-update")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*refused because CI is set*"])
    assert suite.goldens() == {}


def test_files_as_checkouts_and_editors_save_them_match_and_are_left_alone(suite):
    saved = {"crlf": b"[\r\n  1\r\n]\r\n", "bom": b"\xef\xbb\xbf[\n  1\n]\n", "cut": b"[\n  1\n]"}
    suite.write({f"golden/{name}.json": content for name, content in saved.items()})
    suite.write({"test_a.py": f"def test_it(golden): [golden.json(n, [1]) for n in {list(saved)}]"})
    before = suite.goldens()
    suite.run().assert_outcomes(passed=1)
    suite.run("--golden-update").assert_outcomes(passed=1)
    assert suite.goldens() == before


def test_line_ends_in_the_actual_text_are_behaviour(suite):
    suite.write({"test_a.py": r"def test_it(golden): golden.text('csv', '\ufeffa\r\nb\r\n')"})
    suite.run("--golden-update")
    suite.run().assert_outcomes(passed=1)
    suite.write({"test_a.py": r"def test_it(golden): golden.text('csv', '\ufeffa\nb\n')"})
    suite.run().assert_outcomes(failed=1)


def test_a_name_cannot_leave_the_golden_folder(suite):
    outside = suite.path / "outside"
    outside.mkdir()
    (suite.path / "golden").mkdir()
    (suite.path / "golden/link").symlink_to(outside)
    names = ["../x", "a/../../x", f"{outside}/x", "..\\x", "", "a/", "a\0", "x" * 300, "link/x", 3]
    suite.write(
        {
            "test_a.py": f"""
                import pytest
                from pinfold.core.errors import BadInput
                def test_it(golden):
                    for name in {names!r}:
                        with pytest.raises(BadInput):
                            golden.text(name, "x")
                    golden.text("C:x", "x")
            """
        }
    )
    suite.run("--golden-update").assert_outcomes(passed=1)
    assert [path.name for path in suite.path.rglob("*.txt")] == ["C%3Ax.txt"]


def test_a_huge_diff_is_cut_and_a_long_line_shows_where_it_differs(suite):
    suite.write({"golden/wide.txt": b"a" * 9000 + b"OLD" + b"z" * 9000, "golden/long.txt": b"x"})
    suite.write(
        {
            "test_a.py": r"""
                def test_wide(golden): golden.text("wide", "a" * 9000 + "NEW" + "z" * 9000)
                def test_long(golden): golden.text("long", "y\n" * 5000)
            """
        }
    )
    result = suite.run()
    result.stdout.fnmatch_lines(["*-...a*OLDz*...", "*+...a*NEWz*...", "*and 4,804 more lines*"])
    assert len(result.stdout.str()) < 10_000


RIVALS = """
    import pytest
    @pytest.mark.parametrize("n", [1, 2])
    def test_it(golden, n):
        golden.json(golden.test_name, [n])
        golden.json("agreed", [0])
        golden.json("contested", [n])
"""


@pytest.mark.parametrize("workers", [(), XDIST], ids=["one process", "xdist"])
def test_two_contents_for_one_golden_are_an_error_and_neither_is_written(suite, workers):
    suite.write({"test_a.py": RIVALS})
    result = suite.run("--golden-update", *workers)
    result.assert_outcomes(passed=1, failed=1)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*test_it[[]?] and *test_it[[]?] give different*contested.json*"])
    assert set(suite.goldens()) == {
        "agreed.json",
        "test_a.test_it[1].json",
        "test_a.test_it[2].json",
    }


def test_an_update_does_not_overwrite_what_another_test_still_expects(suite):
    suite.write({"test_a.py": RIVALS, "golden/contested.json": b"[\n  1\n]\n"})
    suite.run("--golden-update").assert_outcomes(passed=1, failed=1)
    assert suite.goldens()["contested.json"] == b"[\n  1\n]\n"


def test_of_two_tests_that_share_a_golden_the_one_that_differs_shows_its_diff(suite):
    suite.write({"test_a.py": RIVALS.replace("golden.json(golden.test_name, [n])", "")})
    suite.write({"golden/contested.json": b"[\n  1\n]\n", "golden/agreed.json": b"[\n  0\n]\n"})
    result = suite.run()
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*-  1", "*+  2", "*Conflict*"])
    result.stdout.no_fnmatch_line("*to review*")


def test_one_test_cannot_give_two_contents_either(suite):
    suite.write({"test_a.py": "def test_it(golden): golden.text('a', '1'); golden.text('a', '2')"})
    suite.run("--golden-update").assert_outcomes(failed=1)
    assert suite.goldens() == {}


def test_an_update_that_cannot_be_written_is_no_success(suite):
    suite.write(
        {"test_a.py": "def test_it(golden): golden.text('a', ''); golden.text('a.txt/b', '')"}
    )
    result = suite.run("--golden-update")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["Cannot write *b.txt*"])


def test_a_projects_own_option_and_fixture_keep_working(suite, monkeypatch):
    monkeypatch.setenv("CI", "true")
    suite.write(
        {
            "conftest.py": """
                import pytest
                def pytest_addoption(parser):
                    parser.addoption("--golden-update", action="store_true")
                @pytest.fixture
                def golden(request): return request.config.option.golden_update
            """,
            "test_a.py": "def test_it(golden): assert golden is True",
        }
    )
    suite.run("--golden-update").assert_outcomes(passed=1)


def test_the_option_exists_when_a_conftest_loads_the_plugin(suite, monkeypatch):
    monkeypatch.delenv("PYTEST_PLUGINS")
    suite.write(
        {
            "conftest.py": "pytest_plugins = ['pinfold.plugin']",
            "test_a.py": "def test_it(golden): golden.text('a', '')",
        }
    )
    suite.run("--golden-update").assert_outcomes(passed=1)


@pytest.mark.parametrize("workers", [(), XDIST], ids=["one process", "xdist"])
def test_a_red_decision_still_fails_and_is_listed_apart(suite, workers):
    suite.write(
        {
            "test_a.py": """
                import pytest
                @pytest.mark.decision("the new encoder drops the scale")
                def test_red(): assert False
                @pytest.mark.decision(reason="still holds")
                def test_green(): pass
                @pytest.mark.decision
                def test_no_reason(): pass
                def test_plain(): assert False
            """
        }
    )
    result = suite.run("--strict-markers", "--junitxml=out.xml", *workers)
    result.assert_outcomes(failed=2, passed=1, errors=1)
    result.stdout.fnmatch_lines(["*needs one reason*"])
    listed = [
        "*= decisions to make =*",
        "test_a.py::test_red: the new encoder drops the scale",
    ]
    result.stdout.fnmatch_lines(listed, consecutive=True)
    result.stdout.no_re_match_line(r"test_a.py::test_(green|plain|no_reason):")
    assert 'name="decision" value="the new' in (suite.path / "out.xml").read_text()
