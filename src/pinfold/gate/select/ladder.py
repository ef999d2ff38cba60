"""Compare a changed module's outlines, and start each difference on the rung that it belongs to."""

from collections.abc import Iterable
from difflib import SequenceMatcher

from pinfold.gate import facts
from pinfold.gate.outline import model
from pinfold.gate.outline.model import Statement
from pinfold.gate.select.effects import ALL_NAMES, Effects
from pinfold.gate.select.leaks import Leaks
from pinfold.gate.select.program import (
    GLOBAL,
    MODULE,
    Piece,
    Program,
    Target,
    leaf,
    location_of,
    parent,
)
from pinfold.gate.select.reach import Cause
from pinfold.gate.select.spread import Spread


class Ladder:
    """`before` is the program on record; the one in `spread` is today's."""

    def __init__(self, before: Program, spread: Spread, leaks: Leaks) -> None:
        self.before, self.after = before, spread.program
        self.spread, self.leaks = spread, leaks
        self.functions: dict[Piece, Cause] = {}  # those whose own body is new or changed

    def compare(self, path: str) -> None:
        cause = Cause(path)
        if not (self.before.outline(path).parsed and self.after.outline(path).parsed):
            self.spread.break_module(path, cause)
            self._import_effects(self.before, [path], path, cause)
            return
        self._compare_functions(path)
        old, new = self.before.body(path).statements, self.after.body(path).statements
        was, now = ([one.code.digest for one in side] for side in (old, new))
        gone: list[Statement] = []
        come: list[Statement] = []
        # A statement that moved counts as both: order decides what a name means.
        for tag, i, j, k, m in SequenceMatcher(None, was, now, autojunk=False).get_opcodes():
            if tag != "equal":
                gone += old[i:j]
                come += new[k:m]
        for program, statements in ((self.before, gone), (self.after, come)):
            for statement in statements:
                self.spread.apply(program, path, statement, _cause(path, statement))
                self.spread.set_up(program, path, statement, _cause(path, statement))
        if self._uses_less(path, [one.code for one in gone], [one.code for one in come]):
            self.leaks.cools(self.spread.reach.imports.get(path, ()), cause)
        if gone or come:
            self._compare_imports(path, gone, come)
            self._compare_order(path, come)
            self._compare_exports(path, [*gone, *come])
            self._check_dependents(path)

    def _uses_less(self, path: str, old: list[model.Code], new: list[model.Code]) -> bool:
        """Does the new code leave out something of the project's that the old code used?"""
        was, now = ({c for one in side for c in (*one.calls, *one.values)} for side in (old, new))
        return any(one.kind == GLOBAL for one in self.before.targets(path, was - now))

    def add(self, path: str) -> None:
        """A module that no record knows. Somebody may import it, or collect it."""
        unknown = self._closure(self.after, path, _imports(self.after, path)) - {*self.before.names}
        self._import_effects(self.after, {path, *unknown}, path, Cause(f"{path} (new)"))
        self._compare_functions(path)
        outline = self.after.outline(path)
        hooks = (name.startswith(("pytest_", "collect_ignore")) for name in outline.defined)
        if path.endswith("conftest.py") and (any(hooks) or not outline.parsed):
            self.spread.hit(facts.PLUGIN, Cause(f"{path} (new)"))

    def _compare_functions(self, path: str) -> None:
        old = self.before.body(path).functions if path in self.before.names else {}
        new = self.after.body(path).functions
        for qualname in sorted(old.keys() | new.keys()):
            was, now = old.get(qualname), new.get(qualname)
            if was and now and was.code.digest == now.code.digest:
                continue
            piece, cause = Piece(path, qualname), Cause(f"{path}: {qualname}()")
            self.spread.hit(piece.fact, cause)
            if was and any(piece.fact in ran for ran in self.spread.reach.imports.values()):
                effects = Effects()  # what it did at import, it may no longer do
                for store in was.code.stores:
                    if store.into == model.GLOBAL:
                        effects.add_store(self.before, path, was.code, store)
                self.spread.alter(effects, path, cause)
                if self._uses_less(path, [was.code], [now.code] if now else []):
                    for ran in self.spread.reach.imports.values():
                        self.leaks.cools(ran if piece.fact in ran else (), cause)
            if now:
                self.functions[piece] = cause
                self.leaks.of(path, was.code if was else None, now.code, cause)
                if was:
                    self.leaks.into_objects(piece, was, now, cause)
                known = was.code.stores if was else now.code.stores
                if given := {one.parameter for one in now.code.stores if one not in known} - {""}:
                    self.leaks.through_arguments(piece, given, cause)
                fresh = set(now.code.imports) - set(was.code.imports if was else ())
                unknown = self._closure(self.after, path, fresh) - self.before.names.keys()
                self._import_effects(self.after, unknown, path, cause)

    def _compare_imports(self, path: str, gone: list[Statement], come: list[Statement]) -> None:
        """A module that is now imported, or no longer, brings or takes its effects."""
        changed = [chain for one in (*gone, *come) for chain in one.code.imports]
        cause = Cause(f"{path}: imports")
        if any(chain.startswith("@__future__") for chain in changed):
            self.spread.break_module(path, cause)
        if not any(one.kind == MODULE for one in self._modules(self.after, path, changed)):
            return
        sides = [
            self._closure(program, path, _imports(program, path))
            for program in (self.before, self.after)
        ]
        self._import_effects(self.before, sides[0] - sides[1], path, cause)
        self._import_effects(self.after, sides[1] - sides[0], path, cause)
        for lost in map(location_of, sides[0] - sides[1]):  # `package.module` may be unset now
            self.spread.taint((parent(lost), leaf(lost)), cause)

    def _compare_order(self, path: str, come: list[Statement]) -> None:
        """What an import does may depend on what was done before it."""
        cause = Cause(f"{path}: the order of imports")
        was, now = (self._order(program, path) for program in (self.before, self.after))
        kept = [one for one in was if one in now], [one for one in now if one in was]
        moved = {old for old, new in zip(*kept, strict=True) if old != new}
        behind = (self._closure(self.after, one, _imports(self.after, one)) for one in moved)
        self._import_effects(self.after, moved.union(*behind) - {path}, path, cause)
        # Imports that stand below a call are there for a reason, which a new one may undo.
        fresh = prepared = False
        for statement in self.after.body(path).statements:
            if statement.kind != model.IMPORT:
                if fresh and statement.kind in (model.BARE, model.ASSIGN) and not statement.binds:
                    prepared = True
            elif prepared:
                self.spread.reach.hit_importers(path, cause)
            else:
                fresh |= any(statement is one for one in come)

    def _order(self, program: Program, path: str) -> list[str]:
        """The project's modules, as `path` first imports them."""
        found = (
            program.paths.get(target.location)
            for chain in _imports(program, path)
            for end in _ends(chain)
            for target in program.resolve(path, chain[:end])[0]
            if target.kind == MODULE
        )
        return list(dict.fromkeys(filter(None, found)))

    def _modules(self, program: Program, path: str, chains: Iterable[str]) -> list[Target]:
        prefixes = {chain[:end] for chain in chains for end in _ends(chain)}
        return list(program.targets(path, prefixes))

    def _closure(self, program: Program, path: str, chains: Iterable[str]) -> set[str]:
        found: set[str] = set()
        queue = [(path, chains)]
        for home, imports in queue:
            for target in self._modules(program, home, imports):
                module = program.paths.get(target.location) if target.kind == MODULE else None
                if module and module not in found and module != path:
                    found.add(module)
                    queue.append((module, _imports(program, module)))
        return found

    def _import_effects(
        self, program: Program, paths: Iterable[str], by: str, cause: Cause
    ) -> None:
        for path in paths:
            for statement in program.body(path).statements:
                if statement.kind != model.IMPORT:
                    effects = self.spread.effects_of(program, path, statement)
                    own = {one for one in effects.globals if one[0] == location_of(path)}
                    effects.globals -= own
                    self.spread.alter(effects, by, cause)
                    if effects.foreign and path.endswith("conftest.py"):
                        self.spread.hit(facts.PLUGIN, cause)

    def _compare_exports(self, path: str, statements: list[Statement]) -> None:
        """`__all__` decides what `import *` brings, and `import *` what a module's names mean."""
        location, cause = location_of(path), Cause(f"{path}: __all__")
        old, new = self.before.outline(path), self.after.outline(path)
        if any("__all__" in one.binds for one in statements):
            self.spread.taint((location, "__all__"), cause)
            public = [*new.defined, *new.aliases]
            sides = [set(public if one.exports is None else one.exports) for one in (old, new)]
            unknown = ALL_NAMES in sides[0] | sides[1]
            for importer in self.after.star_importers.get(location, ()):
                for name in [ALL_NAMES] if unknown else sides[0] ^ sides[1]:
                    self.spread.taint((importer, name), cause)
                self.spread.reach.touched.add(self.after.paths[importer])
        if any(chain.endswith("*") for one in statements for chain in one.code.imports):
            self.spread.break_module(path, Cause(f"{path}: import *"))

    def _check_dependents(self, path: str) -> None:
        """Importing a name that is gone fails, so those who import the importer are all due."""
        lost = _names(self.before, path) - _names(self.after, path)
        location = location_of(path)
        for name, piece, chain in self.after.naming(lost):
            at_import = isinstance(piece.key, int) and chain
            if at_import and (location, name) in self.after.resolve(piece.path, chain)[1]:
                self.spread.reach.hit_importers(piece.path, Cause(f"{path}: {name} (removed)"))


def _names(program: Program, path: str) -> set[str]:
    return {*program.outline(path).defined, *program.outline(path).aliases}


def _imports(program: Program, path: str) -> list[str]:
    return [chain for one in program.body(path).statements for chain in one.code.imports]


def _ends(chain: str) -> list[int]:
    """Where each of the modules that an import passes through ends in its chain."""
    start = len(chain) - len(chain.lstrip("@."))
    dots = [at for at in range(start, len(chain)) if chain[at] == "."]
    return [*([start] if start > 1 else []), *dots, len(chain)]


def _cause(path: str, statement: Statement) -> Cause:
    name = ".".join(filter(None, [statement.owner, *statement.binds[:1]]))
    return Cause(f"{path}: {name or 'a top-level statement'}")
