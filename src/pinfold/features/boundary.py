"""Keep step definitions to the application's public interface: they may not import it."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pinfold.features.findings import Finding
from pinfold.features.settings import Settings

_USES_STEPS = re.compile(rb"pinfold\.features|from pinfold import .*\bfeatures\b")
_IMPORTING_CALLS = ("import_module", "__import__", "importorskip")


class _Import(NamedTuple):
    line: int
    names: list[str]
    level: int = 0  # the dots of a relative import


def check_imports(settings: Settings, features: list[Path]) -> Iterator[Finding]:
    """Follows the project's own helper modules too. Nothing is imported."""
    starts = _step_modules(settings, features)
    if not starts:
        message = "`forbid_imports` is set, but no step module was found. Name them in `steps`."
        yield Finding("pyproject.toml", 1, "empty", message)
    routes = dict.fromkeys(starts, "")  # how each file was reached, as words for a message
    queue = list(routes)
    for file in queue:
        shown = settings.shown(file)
        try:
            tree = ast.parse(file.read_bytes())
        except (SyntaxError, ValueError, RecursionError) as error:
            yield Finding(shown, getattr(error, "lineno", None) or 1, "parse-error", str(error))
            continue
        for statement in _imports(tree):
            found = [
                path
                for name in statement.names
                for path in _locate(name, statement.level, file, settings.root)
            ]
            if banned := _forbidden_package(statement, found, settings):
                message = f"Steps may not import `{banned}`{routes[file]}. Go through its API."
                yield Finding(shown, statement.line, "forbidden-import", message)
                continue
            for path in found:
                if path not in routes:
                    routes[path] = routes[file] or f" (reached from {shown}:{statement.line})"
                    queue.append(path)


def _step_modules(settings: Settings, features: list[Path]) -> list[Path]:
    modules, _ = settings.step_files(["test_*.py", "*_test.py"])
    above = {folder for file in features for folder in file.parents}
    conftests = [folder / "conftest.py" for folder in above if folder.is_relative_to(settings.root)]
    for conftest in sorted(conftests):
        # A conftest with no steps may import the application, to start it.
        if conftest.is_file() and _USES_STEPS.search(conftest.read_bytes()):
            modules.append(conftest)
    return modules


def _forbidden_package(statement: _Import, files: list[Path], settings: Settings) -> str | None:
    """The first forbidden package that the statement names, or that holds one of its `files`."""
    absolute_names = [] if statement.level else statement.names
    for package in settings.forbid_imports:
        if any(f"{name}.".startswith(f"{package}.") for name in absolute_names):
            return package
        if any(_inside(path, package, settings.root) for path in files):
            return package
    return None


def _imports(tree: ast.AST) -> Iterator[_Import]:
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                yield _Import(node.lineno, [alias.name for alias in aliases])
            case ast.ImportFrom(module=module, names=aliases, level=level):
                names = [f"{module or ''}.{alias.name}".strip(".") for alias in aliases]
                yield _Import(node.lineno, names, level)
            case ast.Call(func=called, args=[ast.Constant(value=str(name)), *_]):
                if ast.unparse(called).endswith(_IMPORTING_CALLS):
                    yield _Import(node.lineno, [name])


def _locate(name: str, level: int, importer: Path, root: Path) -> Iterator[Path]:
    """The project's files that importing `name` may run."""
    nearby = [folder for folder in importer.parents if folder.is_relative_to(root)]
    parts = name.split(".")
    bases = importer.parents[level - 1 : level] if level else [*nearby, root / "src"]
    for base in bases:
        for length in range(1, len(parts) + 1):
            stem = base.joinpath(*parts[:length])
            yield from (p for p in (Path(f"{stem}.py"), stem / "__init__.py") if p.is_file())


def _inside(path: Path, package: str, root: Path) -> bool:
    homes = (base.joinpath(*package.split(".")) for base in (root, root / "src"))
    return any(path.with_suffix("").is_relative_to(home) for home in homes)
