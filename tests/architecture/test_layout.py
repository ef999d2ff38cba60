"""pinfold's own layout, held by pinfold's own rules."""

import ast
import re
import sys
from pathlib import Path

from pinfold.rules import (
    Finding,
    assert_dependencies,
    assert_import_directions,
    assert_none,
    assert_sizes,
    find_files,
)

PACKAGE = Path(__file__).parents[2] / "src/pinfold"
EDGES = ("cli", "plugin")
PARTS = sorted({path.parent.name for path in PACKAGE.glob("*/__init__.py")} - {"core", *EDGES})
BETWEEN_PARTS = {
    "agents": ["model", "golden"],
    "features": ["model"],
    "postgres": ["golden"],
    "rules": ["gate"],
    "safeguards": ["gate", "tiers"],
    "tiers": ["gate"],
}


def test_imports_point_one_way():
    parts = {part: ["core", *BETWEEN_PARTS.get(part, ())] for part in PARTS}
    edges = {edge: ["core", *PARTS] for edge in EDGES}
    assert_import_directions("pinfold", parts | edges | {"__main__": "cli"})


def test_files_and_functions_are_short():
    assert_sizes("src", "tests", "examples", file_lines=450, function_lines=80)


def test_every_part_lists_its_public_names():
    texts = {part: (PACKAGE / part / "__init__.py").read_text() for part in PARTS}
    assert [part for part in PARTS if not re.search("^__all__", texts[part], re.MULTILINE)] == []


def test_the_plugin_loads_no_part_until_it_is_used():
    assert_none(
        Finding(path, node.lineno, f"imports {name} at the top")
        for path in find_files(PACKAGE / "plugin")
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([node.module] if isinstance(node, ast.ImportFrom) else [node.names[0].name])
        if name.partition(".")[0] not in ("pytest", *sys.stdlib_module_names)
        and not name.startswith(("pinfold.plugin", "pinfold.core"))
    )


def test_no_dependency_was_taken_that_we_found_unfit():
    unfit = {
        "syrupy": "It loads a plugin into every pytest run.",
        "pytest-bdd": "It passes an async step that asserts False.",
        "grimp": "It skips folders without __init__.py.",
        "polyfactory": "Its values shift when a field is added.",
    }
    assert_dependencies(unfit, files=["pyproject.toml", "uv.lock"])
