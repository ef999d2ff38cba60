"""The types under masks, a text's final newline, and goldens from before either was pinned."""

import itertools

import pytest

from pinfold.core.errors import BadInput
from pinfold.golden import endings
from pinfold.golden.jsontext import pretty

BY_TYPE = [[7, -1.5e9], ["a", ""], [True, False], [None], [[], [1]], [{}, {"a": None}]]
TESTS = """
    def test_id(golden): golden.json("row", {{"id": {id!r}}}, mask=["$.id"])
    def test_text(golden): golden.text("text", {text!r})
"""


def run(suite, *options, id=7, text="line\n"):
    suite.write({"test_it.py": TESTS.format(id=id, text=text)})
    return suite.run(*options)


def test_masked_values_are_equal_exactly_when_their_types_are():
    values = [(kind, value) for kind, members in enumerate(BY_TYPE) for value in members]
    for (kind, value), (other_kind, other) in itertools.combinations(values, 2):
        same = pretty([value], mask=["$[0]"]) == pretty([other], mask=["$[0]"])
        assert same == (kind == other_kind), (value, other)


@pytest.mark.parametrize(("before", "after"), [("line\n", "line"), ("line", "line\n"), ("", "\n")])
def test_a_final_newline_that_comes_or_goes_is_a_change(suite, before, after):
    run(suite, "--golden-update", text=before)
    run(suite, text=before).assert_outcomes(passed=2)
    result = run(suite, text=after)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*The text does not end in a newline"])


def test_goldens_of_the_first_version_pass_until_an_update_tightens_them(suite):
    suite.write({"golden/row.json": b'{\n  "id": "<masked>"\n}\n', "golden/text.txt": b"line\n"})
    result = run(suite, text="line")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["2 golden(s) do not yet pin*--golden-update"])
    run(suite, text="other").assert_outcomes(passed=1, failed=1)

    run(suite, "--golden-update").assert_outcomes(passed=2)
    assert suite.goldens() == {
        "row.json": b'{\n  "id": "<masked number>"\n}\n',
        "text.txt": b"line\n",
    }
    assert "do not yet pin" not in run(suite, id=8).stdout.str()
    run(suite, id=None, text="line").assert_outcomes(failed=2)


@pytest.mark.parametrize(
    ("content", "message"),
    [("# pinfold endings v2.", "newer pinfold"), ("<<<<<<< ours", "expected")],
)
def test_a_list_of_endings_that_is_not_understood_is_an_error(tmp_path, content, message):
    (tmp_path / ".endings").write_text(content)
    with pytest.raises(BadInput, match=message):
        endings.ends_in_newline(str(tmp_path / "a.txt"))


def test_goldens_and_baselines_are_real_under_a_fake_file_system(project):
    tests = """
        from pathlib import Path
        from unittest import mock

        from pinfold import rules

        def test_pyfakefs(fs, golden):
            fs.create_file("/srv/export.txt", contents="three rows")
            golden.text("export", Path("/srv/export.txt").read_text())
            rules.assert_ratchet(rules.search("^import", "app.py"), "imports.txt")
            assert Path("/srv/export.txt").exists()  # the fake is back

        def test_mock_open(golden):
            with mock.patch("builtins.open", mock.mock_open(read_data="other")):
                golden.text("export", "three rows")
    """
    project.write({"pyproject.toml": "", "app.py": "import os\n", "test_it.py": tests})
    plugin = ("-p", "pyfakefs.pytest_plugin")
    project.pytest(*plugin, "--golden-update", "--ratchet-update")
    assert "app.py: import os" in (project.root / "imports.txt").read_text()
    done = project.pytest(*plugin)
    assert "2 passed" in done.stdout, done.stdout
