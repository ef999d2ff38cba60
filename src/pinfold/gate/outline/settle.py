"""Turn a finished scan into the outline's terms, now that its local names are known."""

import ast
import builtins
from collections.abc import Iterable, Iterator
from functools import cached_property

from pinfold.gate.outline.model import (
    CLASS,
    CLOSURE,
    FILE,
    GLOBAL,
    INDIRECT,
    INSTANCE,
    PARAMETER,
    Code,
    Function,
    Store,
)
from pinfold.gate.outline.peeks import IMPORTERS, peeks_of
from pinfold.gate.outline.scan import Scan, Write
from pinfold.gate.outline.slices import Slices
from pinfold.gate.outline.syntax import Chain, Def, parameters_of, place_of, places_in, reflection
from pinfold.gate.outline.vocabulary import STORING

_CONSTRUCTORS = ("__init__", "__post_init__", "__attrs_post_init__", "model_post_init")
_OWN_GLOBALS = {("globals",), ("eval",), ("exec",)}
_ANY_GLOBALS = frozenset(("f_globals", "getmodule"))
OWN_MODULE = "@"  # the chain for the module that the code is in


class Names:
    """What the names in one scan stand for. `outer` is the enclosing function, if any."""

    def __init__(self, scan: Scan, node: Def | None = None, outer: "Names | None" = None) -> None:
        self.scan, self.node, self.outer = scan, node, outer
        self.parameters = [one.arg for one in parameters_of(node)] if node else []
        self.locals = {*self.parameters, *scan.bound} - scan.declared.keys() if node else set()
        self.receiver = ""
        if node and "." in scan.qualname and not scan.qualname.endswith(f">.{node.name}"):
            static = any(place_of(one) == ("staticmethod",) for one in node.decorator_list)
            first = [*node.args.posonlyargs, *node.args.args][:1]
            self.receiver = "" if static else "".join(one.arg for one in first)

    def chains(self, chain: Chain) -> list[str]:
        """The outline's chains for a raw one: none if it starts at a local."""
        root, names = chain[0], self
        while root and names.node and names.scan.declared.get(root) is not ast.Global:
            if targets := names.scan.imported.get(root):
                return [".".join((target, *chain[1:])) for target in targets]
            if root in names.locals:
                return []
            if not names.outer:
                break
            names = names.outer
        return [".".join(chain)] if root else []

    def every(self, chains: Iterable[Chain]) -> list[str]:
        return sorted({found for chain in chains for found in self.chains(chain)})

    def places(self, place: Chain, seen: tuple[str, ...] = ()) -> Iterator[Chain]:
        """`place`, and what it is if its first name is a local alias: `row = TABLE[key]`."""
        yield place
        if place[0] not in seen and len(seen) < 4:
            for alias in set(self.scan.aliases.get(place[0], ())):
                yield from self.places((*alias, *place[1:]), (*seen, place[0]))

    def code(self) -> Code:
        scan = self.scan
        calls, values = self.every(scan.calls), self.every(scan.values)
        attributes = {name for chain in scan.values for name in chain[1:]}
        attributes.update(name for chain in scan.calls for name in chain[1:-1])
        chains = (*scan.values, *scan.calls)
        looks_up = any(one[:2] == ("sys", "modules") or one[-1] in _ANY_GLOBALS for one in chains)
        own = looks_up and ("__name__",) in scan.values
        if own or not _OWN_GLOBALS.isdisjoint(scan.calls):
            values.append(OWN_MODULE)
        return Code(
            scan.digest,
            calls,
            values,
            sorted({chain[-1] for chain in scan.calls if len(chain) > 1}),
            sorted(attributes),
            sorted(scan.words),
            sorted(scan.imports),
            self._stores(),
            self.every(one for place in scan.escapes for one in self.places(place)),
            sorted(scan.reflects | self._open_dicts()),
            self._is_indirect(scan.calls, scan.indirect),
            looks_up and not own,
        )

    def _open_dicts(self) -> set[str]:
        chains = (one for one in self.scan.values | self.scan.calls if "__dict__" in one)
        return {reflection(one, "") for one in chains}

    def _is_indirect(self, calls: set[Chain], unnamed: bool) -> bool:
        helpers = {node.name for node, _ in self.scan.nested}
        plain = (chain for chain in calls if len(chain) == 1 and chain[0] not in helpers)
        return unnamed or any(not self.chains(chain) for chain in plain)

    def function(self) -> Function:
        assert self.node
        callees = (
            one.func if isinstance(one, ast.Call) else one for one in self.node.decorator_list
        )
        outer = self.outer or Names(self.scan)
        function = Function(self.code(), outer.every(map(place_of, callees)))
        scan = self.scan
        function.yields, function.is_async = scan.yields, type(self.node) is ast.AsyncFunctionDef
        function.recalls = any(self._may_be_left(one) for one in self._tested() if one)
        function.returns = self.every(one for place in scan.returned for one in self.places(place))
        checked = {one[:end] for one in scan.tested for end in range(1, len(one) + 1)}
        passed = scan.passed & checked
        offered = (one for one in passed if one in scan.tested or one[0] in scan.aliases)
        function.offers = self.every(one for place in offered for one in self.places(place))
        if any(chain[-1] in IMPORTERS for chain in scan.calls):
            function.peeks = peeks_of(self.node, set(scan.declared))
        makers = [one for name in scan.altered for one in scan.results.get(name, ())]
        tended = (one for place, _, _ in scan.tendings for one in scan.results.get(place[0], ()))
        function.alters = self.every([*makers, *(one for one in tended if one[-1] == "getLogger")])
        if self.receiver:
            own = (one for one in self._tested() if one[:1] == (self.receiver,))
            function.checks = sorted({name for one in own for name in one[1:2]})
            function.adopts = sorted({one.place[-1] for one in scan.writes if self._adopts(one)})
        if function.code.stores and self.scan.before_stores:
            calls, values, unnamed = self.scan.before_stores
            function.feeds = sorted({name for chain in calls | values for name in chain if name})
            function.feeds += [INDIRECT] * self._is_indirect(calls, unnamed)
        return function

    def _adopts(self, write: Write) -> bool:
        """`self.cache = cache`, as opposed to `self.cache = {}`."""
        own = write.rebinds and write.place[:-1] == (self.receiver,)
        return own and any(places_in(one, within=False) for one in write.values)

    def _may_be_left(self, place: Chain) -> bool:
        root, fetched = place[0], place[0] in self.scan.results
        if root and root == self.receiver:
            return len(place) > 1
        if place in self.scan.measured and not fetched:
            return False
        if root in self.locals:
            return fetched or len(place) > 1 or self._is_fixture
        is_class = len(place) == 1 and root[:1].isupper() and not root.isupper()
        return bool(root) and not (is_class or hasattr(builtins, root))

    @cached_property
    def _is_fixture(self) -> bool:
        """Its parameters are what other fixtures made, perhaps for many tests."""
        decorators = self.node.decorator_list if self.node else ()
        return any(place_of(getattr(one, "func", one))[-1] == "fixture" for one in decorators)

    def _tested(self) -> set[Chain]:
        """What conditions look at. A local stands for the object that it was fetched from."""
        scan = self.scan
        tested = {_plain(one) for place in scan.tested for one in self.places(place)}
        if any(write.method for write in scan.writes):  # `hit = cache.lookup(key)`, `if not hit:`
            tested.update(call[:-1] for call in scan.calls if not call[-1].startswith(STORING))
        return tested

    @cached_property
    def _slices(self) -> Slices:
        return Slices(self.scan.steps, self.locals, self.parameters)

    def _stores(self) -> list[Store]:
        tested = self._tested() if self.scan.writes else set()
        stores: list[Store] = []
        for write in self.scan.writes:
            plain = len(write.place) == 1 and write.rebinds
            for place in map(_plain, [write.place] if plain else self.places(write.place)):
                guarded = not write.removes and any(one[: len(place)] == place for one in tested)
                guarded |= self._follows_a_search(place, write)
                found = self._destinations(place, write, guarded)
                for into, target in found if guarded or not write.method else ():
                    if into == PARAMETER and write.rebinds:
                        guarded &= write.place not in self.scan.measured
                    elif into == PARAMETER and not self._is_fixture:
                        guarded &= write.key in self.scan.keys
                    rebinds = write.rebinds and (into == GLOBAL or place[-1] == target)
                    store = Store(into, target, guarded, False, rebinds, write.method)
                    lasts = into == CLOSURE and self._is_given(place[0])
                    store.parameter = place[0] if into == PARAMETER or lasts else ""
                    if self.node and guarded and into in (INSTANCE, PARAMETER):
                        if not self._is_marker(write):
                            store.feeds = self._slices.feeds(write.place, write.values)
                    elif into != PARAMETER:
                        inner = (node for value in write.values for node in ast.walk(value))
                        names = {node.id for node in inner if type(node) is ast.Name}
                        names = {one for one in names if f"id='{one}'" not in write.key}  # a memo's
                        store.given = not names.isdisjoint(set(self.parameters) - {self.receiver})
                    stores += [] if store in stores else [store]
        return stores + list(self._set_ups() if self.node else ())

    def _follows_a_search(self, place: Chain, write: Write) -> bool:
        """The function also hands out what it finds there, however it makes its check."""
        own = place[0] == self.receiver and len(place) > 1 and not (write.rebinds or write.removes)
        returned = (one for found in self.scan.returned for one in self.places(found))
        return own and self.scan.branches and place in returned

    def _is_marker(self, write: Write) -> bool:
        """`self.ready = True` or `self.done.add(key)`: it stands for all the work it spares."""
        if write.rebinds:
            return any(getattr(one, "value", None) is True for one in write.values)
        return write.key in self.scan.keys and [write.key] == list(map(ast.dump, write.values))

    def _set_ups(self) -> Iterator[Store]:
        """`if not parser.sections(): parser.read(path)` fills a global that may be a library's."""
        if self.scan.files_checked & self.scan.files_written:
            yield Store(FILE, "", True)
        for place, method, given in self.scan.tendings:
            if any(one[:-1] == place for one in self.scan.tested):
                for chain in self.chains(place):
                    feeds = self._slices.feeds(place, given)
                    yield Store(GLOBAL, chain, True, method=method, feeds=feeds)

    def _destinations(self, place: Chain, write: Write, guarded: bool) -> list[tuple[str, str]]:
        root, attribute = place[0], "".join(place[1:2])
        if root == "globals":
            return [(GLOBAL, OWN_MODULE)]
        if chains := self.chains(place):
            return [(GLOBAL, chain) for chain in chains]
        assert self.node
        if root == self.receiver:
            if attribute == "__class__":
                return [(CLASS, "".join(place[2:3]))]
            if root.strip("_") != "self":
                return [(CLASS, attribute)]
            # A constructor fills a new object, though it may also add to what the class holds.
            fresh = self.node.name in _CONSTRUCTORS
            fresh &= not (guarded and self._initialises_once(attribute))
            return (
                []
                if fresh and (write.rebinds or self._sets(attribute))
                else [(INSTANCE, attribute)]
            )
        if root in (one.arg for one in (self.node.args.vararg, self.node.args.kwarg) if one):
            return []  # each call gets its own
        if root in self.parameters:
            return [(CLOSURE if root in _mutable_defaults(self.node) else PARAMETER, attribute)]
        if root in self.locals:
            return []
        outer = self.outer
        if outer and root == outer.receiver:
            return [(INSTANCE, attribute)]
        return [(CLOSURE, attribute)]

    def _initialises_once(self, attribute: str) -> bool:
        """`if self.ready: return`, in the `__init__` of a singleton."""
        own = (one for one in self.scan.writes if one.place == (self.receiver, attribute))
        return self.scan.qualname.endswith(".__init__") and all(one.conditional for one in own)

    def _is_given(self, name: str) -> bool:
        """Is it a parameter, here or in an enclosing function, rather than made by each call?"""
        return name in self.parameters or bool(self.outer and self.outer._is_given(name))

    def _sets(self, attribute: str) -> bool:
        own = (self.receiver, attribute)
        return not attribute or any(one.rebinds and one.place == own for one in self.scan.writes)


def _plain(place: Chain) -> Chain:
    return (*place[:1], *(name for name in place[1:] if name != "__dict__"))


def _mutable_defaults(node: Def) -> set[str]:
    given = node.args
    positional = reversed([*given.posonlyargs, *given.args])
    pairs = [*zip(positional, reversed(given.defaults), strict=False)]
    pairs += [pair for pair in zip(given.kwonlyargs, given.kw_defaults, strict=True) if pair[1]]  # type: ignore[misc]
    return {one.arg for one, default in pairs if not isinstance(default, ast.Constant)}
