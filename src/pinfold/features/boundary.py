"""Keep step definitions to the application's public interface: they may not import it."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from pinfold.features.findings import Finding
from pinfold.features.settings import Settings

_USES_STEPS = re.compile(rb"pinfold\.features|from pinfold import .*\bfeatures\b")


def check_imports(settings: Settings, features: list[Path]) -> Iterator[Finding]:
    """Follows the project's own helper modules too. Nothing is imported."""
    above = {folder for file in features for folder in file.parents}
    conftests = [folder / "conftest.py" for folder in above if folder.is_relative_to(settings.root)]
    # A conftest with no steps may import the application, to start it.
    starts = settings.step_files(["test_*.py", "*_test.py"])[0] + [
        file
        for file in sorted(conftests)
        if file.is_file() and _USES_STEPS.search(file.read_bytes())
    ]
    if not starts:
        message = "`forbid_imports` is set, but no step module was found. Name them in `steps`."
        yield Finding("pyproject.toml", 1, "empty", message)
    routes = dict.fromkeys(starts, "")
    queue = list(routes)
    for file in queue:
        shown = settings.shown(file)
        try:
            tree = ast.parse(file.read_bytes())
        except (SyntaxError, ValueError, RecursionError) as error:
            yield Finding(shown, getattr(error, "lineno", None) or 1, "parse-error", str(error))
            continue
        for line, level, names in _imports(tree):
            found = [path for name in names for path in _locate(name, level, file, settings.root)]
            spelt = [f".{name}." for name in names if not level]
            banned = [
                package
                for package in settings.forbid_imports
                if any(name.startswith(f".{package}.") for name in spelt)
                or any(_inside(path, package, settings.root) for path in found)
            ]
            if banned:
                message = f"Steps may not import `{banned[0]}`{routes[file]}. Go through its API."
                yield Finding(shown, line, "forbidden-import", message)
                continue
            for path in found:
                if path not in routes:
                    routes[path] = routes[file] or f" (reached from {shown}:{line})"
                    queue.append(path)


def _imports(tree: ast.AST) -> Iterator[tuple[int, int, list[str]]]:
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield node.lineno, 0, [alias.name for alias in names]
            case ast.ImportFrom(module=module, names=names, level=level):
                yield (
                    node.lineno,
                    level,
                    [f"{module or ''}.{alias.name}".strip(".") for alias in names],
                )
            case ast.Call(func=called, args=[ast.Constant(value=str(name)), *_]) if ast.unparse(
                called
            ).endswith(("import_module", "__import__", "importorskip")):
                yield node.lineno, 0, [name]


def _locate(name: str, level: int, importer: Path, root: Path) -> Iterator[Path]:
    """The project's files that importing `name` may run."""
    nearby = [folder for folder in importer.parents if folder.is_relative_to(root)]
    parts = name.split(".")
    for base in importer.parents[level - 1 : level] if level else [*nearby, root / "src"]:
        for length in range(1, len(parts) + 1):
            stem = base.joinpath(*parts[:length])
            yield from (p for p in (Path(f"{stem}.py"), stem / "__init__.py") if p.is_file())


def _inside(path: Path, package: str, root: Path) -> bool:
    homes = (base.joinpath(*package.split(".")) for base in (root, root / "src"))
    return any(path.with_suffix("").is_relative_to(home) for home in homes)
