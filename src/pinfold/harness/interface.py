"""Check that a fake has the methods and signatures of the real thing."""

import functools
import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pinfold.core.errors import Invalid
from pinfold.harness.polling import only_returns_none

__tracebackhide__ = True

# The special methods that callers rely on. How an object is made or printed is its own affair.
_SPECIAL = {
    f"__{name}__"
    for name in (
        *("enter", "exit", "aenter", "aexit", "iter", "next", "aiter", "anext", "await", "call"),
        *("len", "contains", "getitem", "setitem", "delitem", "bool"),
    )
}
_ABSENT = object()


def assert_same_interface(
    fake: object,
    real: object,
    *,
    interface: type | None = None,
    differences: Mapping[str, str] | None = None,
    annotations: bool = True,
) -> None:
    """Both have the same public members, with the same parameters, defaults and types.

    Each is a class, an instance or a module. With `interface`, only its members count, and both
    must match it too. `differences` maps each member that is meant to differ to the reason.
    """
    if fake is real:
        raise Invalid("`fake` and `real` are the same object, so this would prove nothing.")
    names = sorted(_members(interface) if interface else _members(fake) | _members(real))
    if not names:
        raise AssertionError("There are no public members to compare.")
    problems = {}
    for name in names:
        if found := _member_problems(name, fake, real, interface, annotations):
            problems[name] = found
    meant = differences or {}
    lines = [line for name in problems if name not in meant for line in problems[name]]
    lines += [
        f"`{name}` does not differ. Remove it from `differences`."
        for name in meant
        if name not in problems
    ]
    if lines:
        raise AssertionError("\n".join([f"{_name(fake)} and {_name(real)} disagree:", *lines]))


def _member_problems(
    name: str, fake: object, real: object, interface: type | None, annotations: bool
) -> list[str]:
    if not interface:
        return list(_compare(name, fake, real, annotations))
    found: list[str] = []
    for side in (fake, real):
        found += _compare(name, side, interface, annotations)
    if not found:  # otherwise this would report the same fault a second time
        found += _compare(name, fake, real, annotations)
    for side in (fake, real):
        found += _stub(name, side, interface)
    return found


def _members(owner: object) -> set[str]:
    names = {*dir(owner), *_declared(owner)}
    if inspect.ismodule(owner):
        own = (n for n in names if inspect.getmodule(getattr(owner, n, None)) in (owner, None))
        names = set(getattr(owner, "__all__", own))
    return {name for name in names if not name.startswith("_") or name in _SPECIAL}


def _declared(owner: object) -> set[str]:
    """Attributes that are annotated, and get their values in each instance."""
    kind = owner if isinstance(owner, type) else type(owner)
    return {name for base in kind.__mro__ for name in inspect.get_annotations(base)}


def _lookup(owner: object, name: str) -> Any:
    if isinstance(owner, type):  # not getattr_static, which would find the metaclass's __call__
        found = next((vars(base)[name] for base in owner.__mro__ if name in vars(base)), _ABSENT)
    else:
        found = inspect.getattr_static(owner, name, _ABSENT)
    return None if found is _ABSENT and name in _declared(owner) else found


def _compare(name: str, first: object, second: object, annotations: bool) -> Iterator[str]:
    members = _lookup(first, name), _lookup(second, name)
    for member, lacks, has in ((members[0], first, second), (members[1], second, first)):
        if member is _ABSENT:
            if _lookup(has, name) is not _ABSENT:
                yield f"`{name}` is missing from {_name(lacks)}.{_place(_lookup(has, name))}"
            return
    kinds = [_kind(member) for member in members]
    if kinds[0] != kinds[1]:
        where = f"{kinds[0]} in {_name(first)}, but {kinds[1]} in {_name(second)}"
        yield f"`{name}` is {where}.{_place(members[0])}"
    elif kinds[0] != "an attribute":
        left, right = _signature(first, name), _signature(second, name)
        if left and right and (what := _mismatch(left, right, name, annotations, (first, second))):
            yield f"`{name}` differs in {what}:"
            for owner, signature, member in zip(
                (first, second), (left, right), members, strict=True
            ):
                yield f"  {_name(owner)}.{name}{signature}{_place(member)}"


def _stub(name: str, owner: object, interface: type) -> Iterator[str]:
    """A class that inherits from a Protocol also inherits its empty methods."""
    member = _lookup(owner, name)
    if inspect.isfunction(member) and member is _lookup(interface, name):
        names = member.__code__.co_names
        does_nothing = not names and only_returns_none(member)
        abstract = getattr(member, "__isabstractmethod__", False)
        if does_nothing or abstract or names == ("NotImplementedError",):
            yield f"`{name}` is not implemented by {_name(owner)}.{_place(member)}"


def _kind(member: Any) -> str:
    member = getattr(member, "__func__", member)
    if isinstance(member, property | functools.cached_property) or not callable(member):
        return "an attribute"
    plain = inspect.unwrap(member)  # a decorator's plain wrapper still returns the coroutine
    if inspect.iscoroutinefunction(member) or inspect.iscoroutinefunction(plain):
        return "an async method"
    return "a method"


def _signature(owner: object, name: str) -> inspect.Signature | None:
    function = getattr(owner, name)
    try:
        try:
            signature = inspect.signature(function, eval_str=True)
        except (NameError, AttributeError):  # a name imported only for the type checker
            signature = inspect.signature(function)
    except ValueError:  # written in C
        return None
    static = isinstance(_lookup(owner, name), staticmethod)
    unbound = isinstance(owner, type) and not static and not hasattr(function, "__self__")
    return signature.replace(parameters=list(signature.parameters.values())[unbound:])


def _mismatch(
    left: inspect.Signature,
    right: inspect.Signature,
    name: str,
    annotations: bool,
    owners: tuple[object, object],
) -> str | None:
    if name in _SPECIAL and name != "__call__":
        return None  # Python passes their arguments, by position
    if _shape(left) != _shape(right):
        return "its parameters"
    pairs = list(zip(_parameters(left), _parameters(right), strict=True))
    for parameter, other in pairs:
        if not _same_default(parameter.default, other.default):
            return f"the default of `{parameter.name}`"
    if not annotations:
        return None
    types = [(f"the type of `{a.name}`", a.annotation, b.annotation) for a, b in pairs]
    types.append(("its return type", left.return_annotation, right.return_annotation))
    for what, a, b in types:
        if left.empty not in (a, b) and a != b and _spelled(a, owners) != _spelled(b, owners):
            return what
    return None


def _shape(signature: inspect.Signature) -> list[tuple[int, str]]:
    """What a caller can tell: the names that it may use, and the order of positions."""
    return [
        (
            parameter.kind,
            parameter.name
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            else "",
        )
        for parameter in _parameters(signature)
    ]


def _parameters(signature: inspect.Signature) -> list[inspect.Parameter]:
    """In order, but for keyword-only ones, whose order means nothing."""
    return sorted(
        signature.parameters.values(),
        key=lambda parameter: (
            parameter.kind,
            parameter.name if parameter.kind is parameter.KEYWORD_ONLY else "",
        ),
    )


def _same_default(first: object, second: object) -> bool:
    if inspect.Parameter.empty not in (first, second) and ... in (first, second):
        return True  # how a Protocol says "some default"
    return type(first) is type(second) and (
        first is second or type(first) is object or first == second
    )


def _spelled(annotation: object, owners: tuple[object, object]) -> str:
    """An annotation as text, without module names, and with `Self` for either class."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    text = re.sub(r"""(\w+\.|<locals>\.)+|['" ]""", "", text)
    text = re.sub(r"^Optional\[(.*)\]$", r"\1|None", text)
    kinds = [owner if isinstance(owner, type) else type(owner) for owner in owners]
    own = {
        base.__name__ for kind in kinds for base in kind.__mro__ if base.__module__ != "builtins"
    }
    return re.sub(r"\w+", lambda word: "Self" if word[0] in own else word[0], text)


def _name(owner: object) -> str:
    named = isinstance(owner, type) or inspect.ismodule(owner)
    return str(getattr(owner if named else type(owner), "__name__", owner))


def _place(member: Any) -> str:
    function = getattr(member, "fget", getattr(member, "__func__", member))
    code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
    return f"  ({code.co_filename}:{code.co_firstlineno})" if code else ""
