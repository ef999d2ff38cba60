import pytest

SHOP = {
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "tax.py": "RATE = 2\n\ndef total(net):\n    return net * RATE\n\ndef unused():\n    return 0\n",
    "words.txt": "pear\n",
    "tests/test_shop.py": """
        import subprocess
        import pytest
        from tax import total

        def test_total():
            assert total(1) > 1

        def test_words():
            assert open("words.txt").read()

        def test_shell():
            subprocess.run(["git", "status"], check=True)

        @pytest.mark.pinfold_always
        def test_clock():
            pass
    """,
}


@pytest.fixture
def shop(project):
    assert project.write(SHOP).commit().json("gate")["ok"]
    return project


def names(data):
    return sorted(one["id"].partition("::")[2] for one in data["tests"])


def test_due_test_shows_the_chain_from_the_edit_and_its_neighbour_is_left_out(shop):
    shop.write({"tax.py": SHOP["tax.py"].replace("RATE = 2", "RATE = 3")})
    lines = shop.pinfold("why", "tests/test_shop.py").stdout.splitlines()
    assert lines[0].endswith("test_total runs: tax.py: RATE → tax.py: total() → test_total")
    assert "test_words is left out: it passed before" in lines[1]
    assert shop.json("gate", "--dry-run")["data"]["selected"][0].endswith("test_total")


def test_file_and_function_list_their_dependents(shop):
    assert names(shop.json("why", "tax.py::total")["data"]) == ["test_total"]
    assert names(shop.json("why", "tax.py::unused")["data"]) == []
    readers = names(shop.json("why", "../words.txt", cwd="tests")["data"])
    assert readers == ["test_shell", "test_words"]  # git may read any file
    assert len(shop.json("why", "tax.py")["data"]["tests"]) == 4


def test_opaque_tests_are_listed_with_their_cause(shop):
    tests = shop.json("why")["data"]["tests"]
    assert {one["id"].partition("::")[2]: one["why"] for one in tests} == {
        "test_shell": "any change reaches it: it starts git",
        "test_clock": "marked pinfold_always",
    }


def test_changed_function_that_no_test_reaches_is_named_by_the_gate(shop):
    shop.write({"tax.py": SHOP["tax.py"].replace("return 0", "return 1")})
    assert "no test runs: tax.py::unused" in shop.pinfold("gate").stdout


def test_mistakes_name_their_cause(shop, make_project):
    assert "Did you mean `total`?" in shop.json("why", "tax.py::totle")["error"]["message"]
    assert shop.json("why", "nothing.py")["error"]["exit_code"] == 2
    assert make_project("new").commit().json("why")["error"]["code"] == "no_record"
