"""Turn `[[tool.pinfold.mutants]]` into edits. The user's tree is only read."""

import ast
import os
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import msgspec

from pinfold.core.diffs import diff
from pinfold.core.errors import BadInput, suggest
from pinfold.core.files import write_atomically
from pinfold.core.git import git
from pinfold.core.settings import section
from pinfold.core.sources import source_encoding
from pinfold.safeguards.mutants.verdicts import Mutant
from pinfold.tiers import Tiers

Files = dict[str, bytes | None]
_FORMS = [
    {"file", "replace", "with_"},
    {"file", "function", "returns"},
    {"patch"},
    {"file", "patch"},
]


class _Declared(msgspec.Struct, forbid_unknown_fields=True, rename={"with_": "with"}):
    name: str
    killed_by: str
    file: str | None = None
    replace: str | None = None
    with_: str | None = None
    function: str | None = None
    returns: str | bool | int | float | None = None
    patch: str | None = None


class _Stale(Exception):
    pass


def declared_mutants(tiers: Tiers, top: Path) -> list[Mutant]:
    home = Path(tiers.root).resolve()
    found: dict[str, Mutant] = {}
    for number, declared in enumerate(section(home, "mutants", list[_Declared]) or ()):
        place = f"{home / 'pyproject.toml'}: tool.pinfold.mutants[{number}]"
        given = {key for form in _FORMS for key in form if getattr(declared, key) is not None}
        if given not in _FORMS or declared.replace == "":
            raise BadInput(
                f"{place}: give `file`, `replace` and `with`; or `file`, `function` and "
                "`returns`; or `patch`.",
                code="bad_settings",
            )
        if declared.name in found or not declared.name.strip():
            raise BadInput(f"{place}: it needs a name of its own.", code="bad_settings")
        found[declared.name] = _mutant(declared, tiers, home, top)
    return list(found.values())


def _mutant(declared: _Declared, tiers: Tiers, home: Path, top: Path) -> Mutant:
    killers = (tiers.tier(declared.killed_by),)
    try:
        if declared.patch is not None:
            files = _patched(declared.patch, home, top)
        else:
            name = _name(home / (declared.file or ""), top)
            if not (top / name).is_file():
                raise _Stale(f"{declared.file} does not exist.")
            files = {name: _edited(declared, (top / name).read_bytes())}
        before = {name: _content(top / name) for name in files}
        if files == before:
            raise _Stale("It changes nothing.")
    except _Stale as why:
        return Mutant(declared.name, killers, flaw=("stale", str(why)))
    shown = "\n".join(
        diff(_text(before[name]), _text(content), names=(f"a/{name}", f"b/{name}"))
        for name, content in files.items()
    )
    for name, content in files.items():
        if name.endswith(".py") and (error := _syntax_error(name, content or b"")):
            return Mutant(declared.name, killers, diff=shown, flaw=("broken", error))
    return Mutant(declared.name, killers, files, shown)


def _edited(declared: _Declared, content: bytes) -> bytes:
    """The settings are text, so the edit is made in text, and saved in the file's own encoding."""
    encoding = source_encoding(content)
    source = content.decode(encoding, "surrogateescape")
    edit = _replaced if declared.replace is not None else _short_circuited
    try:
        return edit(declared, source).encode(encoding, "surrogateescape")
    except UnicodeEncodeError as error:
        letter = error.object[error.start]
        raise BadInput(f"{declared.file} is in {encoding}, which has no `{letter}`.") from None


def _replaced(declared: _Declared, source: str) -> str:
    newline = "\r\n" if "\r\n" in source else "\n"
    old = (declared.replace or "").replace("\n", newline)
    new = (declared.with_ or "").replace("\n", newline)
    if (first := source.find(old)) < 0:
        raise _Stale(f"`{declared.replace}` is no longer in {declared.file}.")
    if (second := source.find(old, first + 1)) >= 0:
        lines = " and ".join(str(source.count("\n", 0, at) + 1) for at in (first, second))
        raise _Stale(
            f"`{declared.replace}` applies twice in {declared.file}, on lines {lines}. Quote more."
        )
    return source.replace(old, new)


def _short_circuited(declared: _Declared, source: str) -> str:
    """The function returns at once. Its body stays, so a generator is still a generator."""
    function = _find_function(declared, source)
    body = function.body
    first = body[1] if len(body) > 1 and ast.get_docstring(function) else body[0]
    decorators = getattr(first, "decorator_list", None)
    content = source.encode()  # `ast` counts columns in bytes of UTF-8
    rows = content.splitlines(keepends=True)
    at = (decorators[0] if decorators else first).lineno - 1
    lead, rest = rows[at][: first.col_offset], rows[at][first.col_offset :]
    ending = b"\r\n" if b"\r\n" in content else b"\n"
    joint = b"; " if lead.strip() else ending + lead
    rows[at] = lead + f"return {declared.returns}".encode() + joint + rest
    return b"".join(rows).decode()


def _find_function(declared: _Declared, source: str) -> ast.FunctionDef | ast.AsyncFunctionDef:
    try:
        functions = list(_functions(ast.parse(source), ""))
    except (SyntaxError, ValueError) as error:
        raise BadInput(f"{declared.file} does not parse: {error}") from None
    named = [node for name, node in functions if name == declared.function] or [
        node for name, node in functions if name.endswith(f".{declared.function}")
    ]
    if not named:
        hint = suggest(declared.function or "", [name for name, _ in functions])
        raise _Stale(f"{declared.file} has no function `{declared.function}`. {hint}")
    if len(named) > 1:
        lines = " and ".join(str(node.lineno) for node in named)
        raise _Stale(f"`{declared.function}` applies twice in {declared.file}, on lines {lines}.")
    return named[0]


def _functions(
    node: ast.AST, prefix: str
) -> Iterator[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            if not any(
                ast.unparse(decorator).endswith("overload") for decorator in child.decorator_list
            ):
                yield prefix + child.name, child
            yield from _functions(child, f"{prefix}{child.name}.")
        elif isinstance(child, ast.ClassDef):
            yield from _functions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _functions(child, prefix)


def _patched(name: str, home: Path, top: Path) -> Files:
    """Applied by git, to copies of the files that the patch names."""
    if not (patch := home / name).is_file():
        raise _Stale(f"{name} does not exist.")
    with tempfile.TemporaryDirectory(prefix="pinfold-patch-") as folder:
        env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
        env["GIT_CEILING_DIRECTORIES"] = os.path.dirname(os.path.realpath(folder))

        write_atomically(clean := Path(folder, ".pinfold.patch"), _as_git_wrote(patch.read_bytes()))

        def apply(*options: str) -> str:
            try:
                return git(folder, "apply", "--ignore-whitespace", *options, str(clean), env=env)
            except BadInput as error:
                said = " ".join(str(error).partition("` failed: ")[2].split())
                raise _Stale(f"{name} no longer applies: {said}") from None

        listed = apply("--numstat", "-z") + apply("--numstat", "-z", "--reverse")
        paths = {entry.split("\t", 2)[-1] for entry in listed.split("\0") if entry}
        # `git diff` writes paths from the top of the work tree, and people from their project.
        base = home if any((home / path).exists() for path in paths) else top
        names = {path: _name(base / path, top) for path in sorted(paths)}
        for path, inner in names.items():
            if os.path.isabs(path) or ".." in Path(path).parts:
                raise BadInput(f"{name}: the path {path} must lie under the project.")
            if (content := _content(top / inner)) is not None:
                write_atomically(Path(folder, path), content)
        apply()
        return {inner: _content(Path(folder, path)) for path, inner in names.items()}


def _as_git_wrote(patch: bytes) -> bytes:
    """Without an editor's BOM and line ends. Git ends no header with CR, even for a CRLF file."""
    patch = patch.removeprefix(b"\xef\xbb\xbf")
    if patch.partition(b"\n")[0].endswith(b"\r"):
        patch = patch.replace(b"\r\n", b"\n")
    return patch if patch.endswith(b"\n") else patch + b"\n"


def _name(path: Path, top: Path) -> str:
    if not path.resolve().is_relative_to(top):
        raise BadInput(f"{path} is outside the work tree, so no copy of it can be mutated.")
    return path.resolve().relative_to(top).as_posix()


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _text(content: bytes | None) -> str:
    content = content or b""
    return content.decode(source_encoding(content), "replace").replace("\r\n", "\n")


def _syntax_error(name: str, content: bytes) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(content, name, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        return f"It does not compile: {error}"
    return None
