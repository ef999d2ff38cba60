"""Rules on who imports whom, read from the gate's import index. Nothing is imported or run."""

import copy
import functools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping

from pinfold.core.errors import Invalid, suggest
from pinfold.core.real_files import with_real_files
from pinfold.core.settings import StrPath
from pinfold.gate import Import, ImportIndex
from pinfold.rules.findings import Finding
from pinfold.rules.ratchet import judge
from pinfold.rules.tree import Tree, listed

__tracebackhide__ = True

Names = str | Iterable[str]


@with_real_files
def assert_no_imports(
    source: Names,
    forbidden: Names,
    *,
    reason: str = "",
    allow: Names = (),
    indirect: bool = True,
    type_checking: bool = True,
    baseline: StrPath | None = None,
    root: StrPath | None = None,
) -> None:
    """No module in `source` imports one in `forbidden`, itself or through other modules.

    Each is a dotted name, with all that is below it; `*` stands for one part. `allow` names
    imports to pass over, as in `"shop.core.mail -> shop.web"`. One that is not needed fails.
    """
    graph = _Graph(Tree(root), allow, type_checking)
    sources = _Names(source)
    banned = _Names(forbidden)
    graph.require(sources.patterns)
    graph.require(name for name in banned.patterns if name.partition(".")[0] in graph.packages)

    @functools.cache
    def is_banned(module: str) -> bool:  # where one lies inside the other, the closer name wins
        return (depth := banned.depth(module)) > 0 and depth >= sources.depth(module)

    files = {
        file
        for file, module in graph.modules.items()
        if sources.depth(module) and not is_banned(module)
    }
    if not files:
        raise AssertionError(f"All of {source} is forbidden too, so nothing was checked.")
    findings = []
    for chain in graph.chains(files, is_banned, indirect):
        first = chain[0]
        last = chain[-1]
        through = f" through {first.module}" if len(chain) > 1 else ""
        steps = "\n".join(map(_step, chain)) if through else ""
        message = f"imports {last.module}{through}"
        findings.append(Finding(first.file, first.line, message, detail=steps))
    rule = f"{', '.join(sources.patterns)} must not import {', '.join(banned.patterns)}."
    judge(graph.tree, findings, f"{rule} {reason}", baseline, graph.unused_allowances())


@with_real_files
def assert_import_directions(
    package: str,
    may_import: Mapping[str, Names],
    *,
    allow: Names = (),
    type_checking: bool = True,
    baseline: StrPath | None = None,
    root: StrPath | None = None,
) -> None:
    """Each direct child of `package` imports only the siblings listed for it, or any for `"*"`.

    A child that is not in `may_import` may import none, so a new one is held to the rule too.
    """
    graph = _Graph(Tree(root), allow, type_checking)
    allowed = {child: set(listed(names)) for child, names in may_import.items()}
    named = {*allowed, *(name for names in allowed.values() for name in names)} - {"*"}
    graph.require([f"{package}.*", *(f"{package}.{name}" for name in sorted(named))])

    def child_of(module: str) -> str | None:
        inside = module.startswith(f"{package}.")
        return module[len(package) + 1 :].partition(".")[0] if inside else None

    findings = []
    for file, module in graph.modules.items():
        if (child := child_of(module)) is None or "*" in (may := allowed.get(child, set())):
            continue
        for imported in graph.imports(file):
            sibling = child_of(graph.modules.get(imported.target or "", ""))
            if imported.line and sibling not in (None, child, *may) and not graph.allows(imported):
                detail = f"{child} may import: {', '.join(sorted(may)) or 'none of the others'}"
                findings.append(
                    Finding(file, imported.line, f"imports {imported.module}", detail=detail)
                )
    rule = f"Imports within {package} go the wrong way."
    judge(graph.tree, dict.fromkeys(findings), rule, baseline, graph.unused_allowances())


class _Names:
    def __init__(self, names: Names) -> None:
        self.patterns = [name.strip() for name in listed(names)]
        if not self.patterns or not all(
            re.fullmatch(r"[\w*]+(\.[\w*]+)*", n) for n in self.patterns
        ):
            raise Invalid(f"Expected module names such as 'shop.core', not {self.patterns}.")
        self._regexes = [
            re.compile(re.escape(name).replace(r"\*", "[^.]*") + r"(?=\.|$)")
            for name in self.patterns
        ]
        self.depth = functools.cache(self._depth)

    def _depth(self, module: str) -> int:
        """The length of the longest name that holds `module`, or 0."""
        return max(
            (found.end() for regex in self._regexes if (found := regex.match(module))), default=0
        )


class _Graph:
    def __init__(self, tree: Tree, allow: Names, type_checking: bool) -> None:
        self.tree = tree
        project = copy.copy(tree.workspace)
        project.root = tree.root  # in a monorepo, names and paths start at this project
        self._index = ImportIndex(project, list(tree.walk()))
        self.modules = {file: self._index.module_name(file) for file in self._index.files}
        self.packages = {module.partition(".")[0] for module in self.modules.values()}
        self._kinds = ("import", "implied", "string", *(["typing"] if type_checking else []))
        self._allowances = {text: _allowance(text) for text in listed(allow)}
        self._used: set[str] = set()

    def require(self, patterns: Iterable[str]) -> None:
        """A misspelt name would match nothing, and pass for ever."""
        for pattern in patterns:
            if not any(map(_Names(pattern).depth, self.modules.values())):
                hint = suggest(pattern, list(self.modules.values())[:5000])[:300]
                raise AssertionError(f"`{pattern}` matches no module in {self.tree.root}. {hint}")

    def imports(self, file: str) -> list[Import]:
        found = self._index.imports(file, self._kinds)
        if all(imported.kind != "string" for imported in found):
            return found
        # Most strings that name a module are logger names and patch targets.
        lines = [b"", *self.tree.read(file).splitlines()]
        return [
            imported
            for imported in found
            if imported.kind != "string" or _is_in_import_call(lines, imported.line)
        ]

    def allows(self, statement: Import) -> bool:
        used = [
            text
            for text, (importer, imported) in self._allowances.items()
            if importer.depth(self.modules[statement.file]) and imported.depth(statement.module)
        ]
        self._used.update(used)
        return bool(used)

    def unused_allowances(self) -> list[str]:
        unused = (text for text in self._allowances if text not in self._used)
        return [f"Remove `{text}` from `allow`: the rule holds without it." for text in unused]

    def chains(
        self, sources: set[str], is_banned: Callable[[str], bool], indirect: bool
    ) -> Iterator[list[Import]]:
        """A shortest chain for each import by which `sources` lead to something banned.

        One search outward and one back, so the time grows with the imports, not with the chains.
        """
        return self._search_back(sources, self._search_outward(sources, is_banned, indirect))

    def _search_outward(
        self, sources: set[str], is_banned: Callable[[str], bool], indirect: bool
    ) -> dict[str | None, list[Import]]:
        """The imports that lead into each file that `sources` reach."""
        # The packages above the sources have run before them, whatever the sources do.
        above = {
            self.modules[file][: dot.start()]
            for file in sources
            for dot in re.finditer(r"\.", self.modules[file])
        }
        into: dict[str | None, list[Import]] = {None: []}  # None stands for all that is banned
        todo = sorted(sources)
        for file in todo:
            for imported in self.imports(file):
                target = self.modules.get(imported.target or "", "")
                if not imported.line and (file in sources or target in above):
                    continue
                if is_banned(imported.module) or is_banned(target):
                    into[None].append(imported)
                elif indirect and imported.target and imported.target not in sources:
                    if imported.target not in into:
                        todo.append(imported.target)
                    into.setdefault(imported.target, []).append(imported)
        return into

    def _search_back(
        self, sources: set[str], into: dict[str | None, list[Import]]
    ) -> Iterator[list[Import]]:
        """Breadth first from what is banned, so the first chain found to a file is a shortest."""
        onward: dict[str, tuple[Import, str | None]] = {}  # each file's next step, and its target
        queue: deque[str | None] = deque([None])
        reported = set()
        while queue:
            for imported in into[reached := queue.popleft()]:
                if (
                    self.allows(imported)
                    or imported.file in onward
                    or (key := imported[:3]) in reported
                ):
                    continue
                if imported.file not in sources:
                    onward[imported.file] = imported, reached
                    queue.append(imported.file)
                    continue
                reported.add(key)
                chain = [imported]
                at = reached
                while at is not None:
                    step, at = onward[at]
                    chain.append(step)
                yield chain


def _is_in_import_call(lines: list[bytes], number: int) -> bool:
    calls = (b"import_module(", b"__import__(")
    return any(call in lines[number] or lines[number - 1].endswith(call) for call in calls)


def _allowance(text: str) -> tuple[_Names, _Names]:
    importer, arrow, imported = text.partition("->")
    if not arrow:
        raise Invalid(f"Write an allowed import as 'importer -> imported', not {text!r}.")
    return _Names(importer), _Names(imported)


def _step(imported: Import) -> str:
    return (
        str(imported) if imported.line else f"{imported.file} cannot load without {imported.target}"
    )
