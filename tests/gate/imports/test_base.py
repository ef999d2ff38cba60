import pytest

from pinfold.core.errors import BadInput, Missing

TAX = "src/shop/tax.py"


@pytest.fixture
def branch(shop):
    """`fix` changes one file; `main` has moved on since."""
    shop.git("switch", "-qc", "fix")
    shop.write({TAX: "RATE = 2"}).commit().git("switch", "-q", "main")
    shop.write({"src/shop/db.py": "x = 1"}).commit().git("switch", "-q", "fix")
    return shop


@pytest.fixture
def clone(branch, make_project):
    def make(*options):
        copy = make_project("clone")
        copy.git("clone", "-q", *options, branch.root.as_uri(), ".")
        return copy

    return make


def test_default_base_is_the_merge_base(branch, decide):
    result = decide(branch)
    assert (result.changed, result.base_name) == ([TAX], "the merge base with main")
    branch.git("switch", "-q", "--detach")
    assert decide(branch).changed == [TAX]
    assert decide(branch, "HEAD").changed == []


def test_staged_unstaged_untracked_and_hidden_edits_count(shop, decide):
    shop.write({"src/shop/db.py": "x = 1"}).git("add", "-A")
    shop.git("update-index", "--assume-unchanged", "src/shop/cart.py", "README.md")
    shop.write({TAX: "", "new.py": "", "src/shop/cart.py": "", "tests/test_other.py": ""})
    shop.write({"env/pyvenv.cfg": "", "env/lib/conftest.py": ""})
    assert decide(shop).changed == ["new.py", "src/shop/cart.py", "src/shop/db.py", TAX]


def test_clone_of_a_checked_out_branch_still_compares_with_main(clone, decide):
    assert decide(clone()).changed == [TAX]


def test_unpushed_commits_on_the_default_branch_count(branch, clone, decide):
    branch.git("switch", "-q", "main")
    copy = clone().write({"new.py": ""}).commit()
    assert decide(copy).changed == ["new.py"]


@pytest.mark.parametrize("options", [(), ("--no-single-branch",)])
def test_shallow_clone_gets_a_remedy_that_works(clone, decide, options):
    copy = clone("--depth=1", *options)
    with pytest.raises(Missing, match="git fetch --unshallow") as raised:
        decide(copy)
    copy.run(*str(raised.value).split("`")[1].split())
    assert decide(copy).changed == [TAX]


@pytest.mark.parametrize("base", ["nowhere", "--all", ""])
def test_missing_base(shop, decide, base):
    with pytest.raises(BadInput, match="no such commit"):
        decide(shop, base)


def test_unrelated_history(shop, decide):
    shop.git("checkout", "-q", "--orphan", "other")
    with pytest.raises(Missing, match="shares no history with main"):
        decide(shop.commit("another start"))


def test_only_branch_is_the_default(shop, decide):
    shop.git("branch", "-m", "release")
    assert decide(shop.write({TAX: ""})).changed == [TAX]


def test_without_a_commit_everything_is_new(project, decide):
    project.write({"test_a.py": ""})
    with pytest.raises(Missing, match="not in a git repository"):
        decide(project)
    project.git("init", "-q")
    result = decide(project)
    assert (result.base, result.selected) == (None, {"test_a.py": "changed"})


def test_changed_submodule_reaches_its_importers(shop, make_project, decide):
    library = make_project("library").write({"money.py": ""}).commit()
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "vendor")
    shop.write({"tests/test_other.py": "from vendor import money"}).commit()
    assert decide(shop).changed == []
    shop.write({"vendor/money.py": "x = 1"})
    assert list(decide(shop).selected) == ["tests/test_other.py"]
