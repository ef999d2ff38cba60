"""What is kept of a module's source. It holds names and digests, and no text."""

import msgspec

VERSION = 10

Import = tuple[str, str]  # a module, with a dot for each level if relative, and a name or ""


class _Part(msgspec.Struct, array_like=True, gc=False):
    pass


class Function(_Part):
    """Nested functions have entries of their own. Lambdas belong to what surrounds them."""

    digest: bytes
    lines: bytes  # a digest of its text and its first line's number
    loads: list[str]  # globals and builtins
    words: list[int]  # the attributes that it names, and the names within its strings
    passes: list[int]  # the names whose values it uses whole, and not just for an attribute
    imports: list[Import]
    calls: list[str]  # see `Statement`
    annotations: list[str]  # the globals that they name
    computes_names: bool  # it may ask an object for a name that it does not spell


class Statement(_Part):
    """One that runs at import. Those within a class, a loop or a branch count one by one.

    `calls` are dotted names that start at a global, or at `@` for a module that is imported on the
    spot. One that is assigned to ends in `=`.
    """

    digest: bytes
    binds: list[str]  # a name in a class has the class's before it
    loads: list[str]
    imports: list[Import]
    calls: list[str]
    within: str  # the class that it makes or is part of


class Outline(_Part):
    parsed: bool = False
    functions: dict[str, Function] = {}
    statements: list[Statement] = []
    strings: list[int] = []  # the names within strings outside functions, docstrings aside
