import pytest

from pinfold.core.errors import BadInput

ALWAYS = ["tests/architecture/"]
LAYERS = "tests/architecture/test_layers.py"


def each_change(shop, paths):
    """Changes one path at a time, and puts it back."""
    for name in paths:
        path = shop.root / name
        before = path.read_bytes() if path.exists() else None
        shop.write({name: (before or b"") + b"\n"})
        yield name
        path.unlink() if before is None else path.write_bytes(before)


def test_selection_path_by_path(shop, decide):
    expected = {
        "src/shop/tax.py": {"tests/test_cart.py": "imports src/shop/cart.py → src/shop/tax.py"},
        "src/shop/db.py": {
            "tests/store/deep/test_rows.py": "imports tests/store/conftest.py → src/shop/db.py"
        },
        "src/shop/mail/send.py": {
            "tests/mail/test_send_retries.py": "mirrors src/shop/mail/send.py"
        },
        "tests/test_other.py": {"tests/test_other.py": "changed"},
        "tests/new/test_é b.py": {"tests/new/test_é b.py": "changed"},
        "src/shop/mail/__init__.py": {},
        "src/shop/mail/templates/welcome.html": {},
        "src/shop/testing/factories.py": {},
        "src/shop/fixtures/seed.py": {},
        "src/shop/send.py": {},
        "README.md": {},
        "docs/conf.py": {},
        "build/test_copy.py": {},
        "tests/__pycache__/test_cart.pyc": {},
        "tests/architecture/conftest.py": {},
        "tests/architecture/helpers.py": {},
        "tests/architecture/limits.json": {},
    }
    for path in each_change(shop, expected):
        result = decide(shop, always=ALWAYS)
        assert result.selected == {LAYERS: "always runs"} | expected[path], path
        assert result.escalated_by is None


def test_escalation_path_by_path(shop, decide):
    paths = """
        conftest.py tests/store/conftest.py src/shop/conftest.py tests/helpers.py tests/__init__.py
        tests/factories/user.py tests/data/rows.csv tests/architecture_notes.txt fixtures/a.json
        pyproject.toml pytest.ini pytest.toml tox.ini setup.cfg uv.lock poetry.lock pylock.toml
        requirements-dev.txt src/shop/__init__.py migrations/0001.sql features/cart.feature
    """
    for path in each_change(shop, paths.split()):
        assert decide(shop, always=ALWAYS, escalate=["migrations/"]).escalated_by == path


def test_deleted_and_renamed_files(shop, decide):
    shop.git("mv", "src/shop/tax.py", "src/shop/levy.py")
    (shop.root / "tests/test_other.py").unlink()
    result = decide(shop)
    assert result.changed == ["src/shop/levy.py", "src/shop/tax.py", "tests/test_other.py"]
    assert list(result.selected) == ["tests/test_cart.py"]


def test_data_in_a_package_reaches_the_importers_of_its_neighbours(shop, decide):
    result = decide(shop.write({"src/shop/data/rates.json": "{}"}))
    assert result.escalated_by is None
    assert result.selected["tests/test_cart.py"].endswith("beside src/shop/data/rates.json")
    assert "tests/test_other.py" not in result.selected


def test_file_that_code_names_reaches_that_code(shop, decide):
    shop.write({"src/shop/tax.py": "open('data/rates.json')", "tests/test_other.py": '"seed.py"'})
    shop.commit().write({"data/rates.json": "", "bin/seed.py": "", "data/old_rates.json": ""})
    assert decide(shop).selected == {
        "tests/test_cart.py": "imports src/shop/cart.py → src/shop/tax.py, "
        "which names data/rates.json",
        "tests/test_other.py": "names bin/seed.py",
    }


def test_helper_in_an_always_folder_reaches_its_importers(shop, decide):
    shop.write({"tests/test_other.py": "from architecture import rules"}).commit()
    shop.write({"tests/architecture/rules.py": ""})
    assert list(decide(shop, always=ALWAYS).selected) == [LAYERS, "tests/test_other.py"]


@pytest.mark.parametrize(
    "settings",
    [
        {"pytest.ini": "[pytest]\npython_files = check_*.py\ntestpaths = qa\naddopts = -p shop.db"},
        {
            "pyproject.toml": """
                [project.entry-points.pytest11]
                shop = "shop.db"
                [tool.pytest.ini_options]
                python_files = ["check_*.py"]
                testpaths = ["qa"]
            """
        },
    ],
)
def test_pytest_settings_say_what_a_test_is(shop, decide, settings):
    shop.write({**settings, "qa/check_a.py": "", "other/check_b.py": ""}).commit()
    shop.write({"src/shop/db.py": "x = 1"})
    assert decide(shop).selected == {"qa/check_a.py": "imports src/shop/db.py"}
    assert decide(shop.write({"qa/rows.csv": ""})).escalated_by == "qa/rows.csv"


def test_source_named_in_testpaths_does_not_escalate(shop, decide):
    settings = "[pytest]\ntestpaths = src/shop tests\naddopts = --doctest-modules"
    shop.write({"pytest.ini": settings, "src/shop/test_near.py": ""}).commit()
    result = decide(shop.write({"src/shop/tax.py": ""}))
    assert list(result.selected) == ["src/shop/cart.py", "src/shop/tax.py", "tests/test_cart.py"]


def test_missing_always_folder_is_an_error(shop, decide):
    with pytest.raises(BadInput, match="tests/architectur does not exist"):
        decide(shop, always=["tests/architectur"])
