"""Put each fact's value on record, but only if it is the value that the tests really saw."""

from collections.abc import Iterable

from pinfold.gate import facts
from pinfold.gate.outline.model import Function, Outline, decode_body, names_in, word
from pinfold.gate.plan import Plan
from pinfold.gate.records import UNSTABLE, Module
from pinfold.gate.select.effects import CONSTRUCTORS

_FINDING = (facts.LISTED, facts.PROBED)
_LINE_NUMBERS = frozenset(
    ("lineno", "f_lineno", "tb_lineno", "co_firstlineno", "co_code", "co_consts")
)


class Values:
    def __init__(self, plan: Plan) -> None:
        self.world, self.outlines = plan.setting.world, plan.history.outlines
        self.values, self.salt = plan.state.values, plan.state.salt
        self.modules, self._readers = plan.ledger.details.modules, plan.ledger.details.readers
        self.unstable: set[str] = set()
        self.counts_lines: set[str] = set()  # functions that look at line numbers
        self.seen: set[str] = set()  # the facts of this run
        self._valued: set[str] = set()
        self._unchecked: set[str] = set()
        self._first: dict[str, str] = {}
        self._stand_ins: dict[str, str] = {}
        self._functions: dict[str, dict[str, Function]] = {}
        self._words: set[str] = set()
        self._read: set[str] = set()  # the modules whose words those are
        carry = plan.history.carry
        self._familiar = set(self.modules) - (carry.naming_more if carry else set())
        self._relink = any(one.startswith(_FINDING) for one in plan.history.changed)

    def sighted(self, fact: str, value: str) -> None:
        """`value` is what a test saw. If we saw another, the file moved in between."""
        known = self.values.get(fact, value).removeprefix(UNSTABLE)
        if self._first.setdefault(fact, known) != value:
            self.unstable.add(fact)
        self._unchecked.add(fact)

    def first(self, fact: str) -> str:
        return self._first[fact] if fact in self._first else self.world.value(fact, self.salt)

    def admit(self, found: set[str]) -> set[str]:
        """`found` as it goes on record."""
        for fact in found - self.seen:
            self.seen.add(fact)
            if fact.startswith(facts.VALUED):
                self._valued.add(fact)
                self._relink |= fact.startswith(_FINDING) and fact not in self.values
            if fact.startswith(facts.MODULE):
                self._outline(facts.subject(fact))
            elif fact.startswith(facts.RAN):
                self._check_function(fact)
            elif fact.startswith((facts.SERVED, facts.SERVING)):
                self._check_server(fact)
        if not found.isdisjoint(self._stand_ins):
            found = {self._stand_ins.get(fact, fact) for fact in found}
        self._unchecked |= found & self._valued
        return found

    def _outline_of(self, path: str) -> Outline:
        return self.outlines.get(path, self.world.value(facts.MODULE + path, self.salt))

    def _outline(self, path: str) -> None:
        """Made while the source is still as the tests saw it: the next change is compared to it."""
        if path not in self._familiar:
            self._outline_of(path)
            self.modules.setdefault(path, Module())
            self._relink = True

    def _function(self, fact: str) -> Function | None:
        path, qualname = facts.function_of(fact)
        if path not in self._functions:
            outline = self._outline_of(path)
            self._functions[path] = decode_body(outline).functions
        return self._functions[path].get(qualname)

    def _check_function(self, fact: str) -> None:
        if not (function := self._function(fact)):  # made or renamed at run time
            self._stand_ins[fact] = read = facts.READ + facts.function_of(fact)[0]
            self._valued.add(read)
        elif not _LINE_NUMBERS.isdisjoint(function.code.attributes):
            self.counts_lines.add(fact)

    def _check_server(self, fact: str) -> None:
        """A caller that goes by its arguments alone, or only dispatches, has kept nothing."""
        served, _, caller = fact.partition("\0")
        function = self._function(caller) if caller else None
        if function and not (function.recalls and self._spells(caller, function, served)):
            self._stand_ins[fact] = caller
            return
        self._stand_ins[fact] = served
        if served.startswith(facts.SERVED):  # for a selection to know that it is on record
            self._readers.setdefault(served, [])

    def _spells(self, fact: str, function: Function, callee: str) -> bool:
        names = names_in(function.code, self._outline_of(facts.function_of(fact)[0]))
        *owner, name = facts.function_of(callee)[1].split(".")
        return name in names or (name in CONSTRUCTORS and not names.isdisjoint(owner[-1:]))

    def check(self, *, final: bool) -> None:
        """Before a save. A file that was edited during the run spoils the tests that used it."""
        world, again = self.world, set()
        trees = {fact for fact in self._unchecked if fact.startswith(facts.TREE)}
        tree = world.look(facts.TREE, self.salt) if trees else ""
        tree_moved = bool(trees) and world.edited_since_start(facts.TREE)
        for fact in self._unchecked.union(self._first if final else ()):
            first = self.first(fact)
            if fact in trees:
                moved = tree_moved or tree != first
            else:
                moved = world.edited_since_start(fact) or world.look(fact, self.salt) != first
            if (
                fact.startswith(facts.PROBED)
                and fact not in self._valued
                and fact not in self.values
            ):
                # Taken only to tell whether a file that was read has come or gone since.
                read = facts.READ + facts.subject(fact)
                if (moved or fact in self.unstable) and read in self._valued:
                    self.unstable.add(read)
                    self.values[read] = UNSTABLE
                continue
            if moved and fact.startswith((facts.PROBED, facts.LISTED)):
                again.add(fact)  # a test's scratch file, perhaps, which will be gone in a moment
            elif moved:
                self.unstable.add(fact)
            self.values[fact] = UNSTABLE + first if moved or fact in self.unstable else first
        self._unchecked = again

    def link_unseen(self) -> None:
        """Watch the data files that the code names or comes upon, since C may read them unseen."""
        if not self._relink:
            return
        self._relink = False
        for path in self.modules.keys() - self._read:
            outline = self._outline_of(path)
            self._words.update(outline.vocabulary.split())
        self._read = set(self.modules)
        self._unchecked.update(facts.UNSEEN + one for one in self._named(self.world.files))

    def _named(self, paths: Iterable[str]) -> Iterable[str]:
        words = self._words
        for path in paths:
            if path.endswith(".py") or facts.UNSEEN + path in self.values or not path.isprintable():
                continue
            folder, _, name = path.rpartition("/")
            stem, _, suffix = name.rpartition(".")
            near = word(folder.rpartition("/")[2]) in words
            found = facts.PROBED + path in self._valued or facts.LISTED + folder in self._valued
            if word(name) in words or (
                facts.READ + path not in self.values
                and facts.READ + path not in self._valued
                and (found or (near and not words.isdisjoint((word(stem), word(f".{suffix}")))))
            ):
                yield path
