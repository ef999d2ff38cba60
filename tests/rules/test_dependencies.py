import pytest

from pinfold.core.errors import BadInput
from pinfold.rules import assert_dependencies

BANNED = {"Bad_Pkg": "Too heavy.", "lang*": "No frameworks."}

PYPROJECT = """
[project]
name = "language-shop"
keywords = ["bad-pkg"]
dependencies = [
    # "bad-pkg",
    "bad-pkg-stubs",
    "BAD.pkg[fast]>=1; python_version > '3'",
]
[project.optional-dependencies]
all = ["language-shop[ai]"]
ai = ['langchain @ https://example.invalid/x.zip']
[dependency-groups]
bad-pkg = [{include-group = "x"}, "bad__pkg"]
[build-system]
requires = ["bad-pkg"]
[tool.poetry.group.dev.dependencies]
python = "^3.11"
Bad_Pkg = {version = "1"}
[tool.uv]
dev-dependencies = ["langsmith"]
"""
UV_LOCK = """
version = 1
[[package]]
name = "bad-pkg"
source = { registry = "https://example.invalid/simple" }
dependencies = [{ name = "middle" }]

[[package]]
name = "language-shop"
source = { editable = "." }
[package.dev-dependencies]
dev = [{ name = "top", extra = ["fast"] }]

[[package]]
name = "middle"
dependencies = [{ name = "bad-pkg" }]

[[package]]
name = "top"
[package.optional-dependencies]
fast = [{ name = "middle" }]
"""
POETRY_LOCK = """
[[package]]
name = "Top"
[package.dependencies]
"Bad.Pkg" = ">=1"
[package.extras]
ai = ["langchain (>=1)"]

[[package]]
name = "Bad.Pkg"
"""
PYLOCK = """
lock-version = "1.0"
[[packages]]
name = "top"
dependencies = [{name = "bad-pkg"}]
[[packages.wheels]]
name = "langchain-1-py3-none-any.whl"
[[packages]]
name = "bad-pkg"
"""
COMPILED = """
bad-pkg==1 \\
    --hash=sha256:00
    # via
    #   -c constraints.txt
    #   middle
middle==1  # via top
top==1
    # via -r requirements.in
"""


@pytest.fixture
def found(failure):
    return lambda **options: failure(assert_dependencies, BANNED, **options)[1:]


def test_every_list_in_pyproject_with_its_line(tree, found):
    tree.write({"pyproject.toml": PYPROJECT})
    lines = found()
    assert lines[::2] == [
        "pyproject.toml:7: requires bad-pkg in project.dependencies",
        "pyproject.toml:11: requires langchain in project.optional-dependencies.ai",
        "pyproject.toml:13: requires bad-pkg in dependency-groups.bad-pkg",
        "pyproject.toml:15: requires bad-pkg in build-system.requires",
        "pyproject.toml:18: requires bad-pkg in tool.poetry.group.dev.dependencies",
        "pyproject.toml:20: requires langsmith in tool.uv.dev-dependencies",
    ]
    assert lines[1:4:2] == ["Too heavy.", "No frameworks."]


@pytest.mark.parametrize(
    ("name", "text", "line", "chain"),
    [
        ("uv.lock", UV_LOCK, 3, "language-shop[dev] -> top[fast] -> middle -> bad-pkg"),
        ("poetry.lock", POETRY_LOCK, 9, "top -> bad-pkg"),
        ("pylock.dev.toml", PYLOCK, 8, "top -> bad-pkg"),
        ("requirements.txt", COMPILED, 1, "top -> middle -> bad-pkg"),
    ],
    ids=["uv", "poetry", "pylock", "compiled"],
)
def test_a_transitive_hit_shows_its_chain(tree, found, name, text, line, chain):
    for saved in (text, ("\ufeff" + text.lstrip().replace("\n", "\r\n")).encode()):
        tree.write({name: saved})
        assert found() == [f"{name}:{line}: locks bad-pkg", chain, "Too heavy."]
    assert_dependencies(BANNED, transitive=False, root=tree.root)


def test_every_way_to_write_a_requirement(tree, found):
    lines = [
        "Bad_Pkg",
        "  bad.pkg[x] >= 1 ; os_name == 'posix'  # why",
        "bad-pkg==${VERSION} --hash=sha256:00",
        "bad-pkg @ https://example.invalid/x.zip",
        "-e git+https://example.invalid/x.git@main#egg=bad_pkg",
        "git+ssh://git@example.invalid/org/bad-pkg.git@v1",
        "https://example.invalid/bad_pkg-1.0-py3-none-any.whl",
        "https://example.invalid/org/bad-pkg/archive/main.zip",
        "bad-pkg-1.0.tar.gz",
        "./vendor/bad_pkg[x]",
        "bad-\\\npkg",
    ]
    harmless = "# bad-pkg\n\n-i https://example.invalid/bad-pkg\n-c bad-pkg\n-e .\nnot-bad-pkg\n"
    tree.write({"requirements/dev.txt": "\n".join([*lines, harmless])})
    assert found()[::2] == [f"requirements/dev.txt:{n + 1}: requires bad-pkg" for n in range(11)]


def test_includes_and_members_are_followed(tree, make_project, found):
    member = "[project]\nname = 'member'\ndependencies = ['bad-pkg']"
    make_project("outside").write({"pyproject.toml": member})
    tree.write(
        {
            "pyproject.toml": "[tool.uv.workspace]\nmembers = ['../out*']",
            "packages/a/pyproject.toml": member,
            "tests/data/pyproject.toml": member,
            "dev-requirements.txt": "-r deps/base.list",
            "deps/base.list": "--requirement=../dev-requirements.txt\nbad-pkg",
            "uv.lock": UV_LOCK,
            ".gitignore": "uv.lock",
        }
    )
    places = [line.split(": ")[0] for line in found(exclude="tests/data") if ": " in line]
    assert places == [
        "../outside/pyproject.toml:3",
        "deps/base.list:2",
        "packages/a/pyproject.toml:3",
        "uv.lock:3",
    ]


def test_an_exception_to_a_prefix_fails_once_it_is_not_needed(tree, failure):
    allow = {"Langdetect": "Not a framework."}
    assert "Remove `langdetect`" in failure(assert_dependencies, BANNED, allow=allow)[0]
    tree.write({"requirements.txt": "langdetect"})
    assert_dependencies(BANNED, allow=allow, root=tree.root)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("requirements.txt", "ok\nflask, bad-pkg", "requirements.txt:2: cannot read"),
        ("requirements.txt", "- bad-pkg", "requirements.txt:1: this is neither"),
        ("requirements.txt", "-r https://me:secret@example.invalid/r", "includes a URL"),
        ("requirements.txt", "bad-pkg".encode("utf-16"), "not UTF-8"),
        ("pyproject.toml", "[project", "not valid TOML"),
        ("pyproject.toml", "[project]\ndependencies = 'bad-pkg'", "must be a list"),
        ("pyproject.toml", "[project.optional_dependencies]", "as `optional-dependencies`"),
        ("pyproject.toml", "[project]\ndynamic = ['dependencies']", "does not list"),
        ("pyproject.toml", "[tool.ruff]", "does not list"),
        ("uv.lock", "", "not a lock file"),
        ("uv.lock", "[[package]]\nName = 'bad-pkg'", "missing required field `name`"),
    ],
)
def test_a_file_that_cannot_be_read_is_no_pass(tree, failure, name, text, message):
    tree.write({name: text})
    assert message in failure(assert_dependencies, BANNED, error=BadInput)[0]


def test_nothing_to_check_is_no_pass(tree, failure):
    (tree.root / "pyproject.toml").unlink()
    assert "Found no pyproject.toml" in failure(assert_dependencies, BANNED)[0]
    tree.write({"setup.py": "", "docs/requirements.txt": "sphinx"})
    assert "cannot read setup.py" in failure(assert_dependencies, BANNED, error=BadInput)[0]
    assert "not a package name" in failure(assert_dependencies, {"a>=1": ""}, error=ValueError)[0]


PDM_LOCK = """
[metadata]
lock_version = "4.5.0"
[[package]]
name = "middle"
dependencies = ["Bad_Pkg[fast]>=1; python_version > '3'"]
[[package]]
name = "bad-pkg"
"""


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("pdm.lock", PDM_LOCK, 7),
        ("pylock.dev.toml", "lock-version = '1.0'\n[[packages]]\nname = 'bad-pkg'", 3),
        ("Pipfile.lock", '{"_meta": {}, "default": {}, "develop": {\n"bad_pkg": {}}}', 2),
        ("tool.py.lock", "version = 1\n[[package]]\nname = 'bad-pkg'", 3),
        ("requirements-dev.lock", "-e file:.\nbad-pkg==1", 2),
        ("Pipfile", "[requires]\nlang = '3'\n[dev-packages]\nBad_Pkg = '*'", 4),
        ("lib/setup.py", "setup(\n  extras_require={'a': ['bad.pkg>1']})", 2),
        ("lib/setup.cfg", "[options]\ninstall_requires =\n  ok\n  bad-pkg; os_name == 'nt'", 4),
        ("environment.yml", "dependencies:\n- conda-forge::bad-pkg=1", 2),
        ("environment.yml", "dependencies:\n- python\n- pip:\n  - bad-pkg", 4),
    ],
)
def test_a_banned_package_is_found_in_every_format(tree, failure, name, text, line):
    tree.write({name: text.replace("bad", "good").replace("Bad", "Good")})
    assert_dependencies(BANNED, root=tree.root)
    tree.write({name: text})
    lines = failure(assert_dependencies, BANNED)
    assert lines[1].startswith(f"{name}:{line}: ")
    assert ("middle -> bad-pkg" in lines) == (name == "pdm.lock")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pixi.lock", "version: 6"),
        ("conda-lock.yml", "version: 1"),
        ("uv.lock", "version = 2\n[[package]]\nname = 'ok'"),
        ("pdm.lock", PDM_LOCK.replace("4.5", "5.0")),
        ("Pipfile.lock", "{"),
    ],
)
def test_a_lock_file_that_is_not_understood_is_an_error(tree, failure, name, text):
    tree.write({name: text, "yarn.lock": "# yarn", "server.lock": "4711\n"})
    assert f'exclude="{name}"' in failure(assert_dependencies, BANNED, error=BadInput)[0]
    assert_dependencies(BANNED, exclude=name, root=tree.root)
