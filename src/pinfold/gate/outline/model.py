"""The parts of an outline.

A *chain* is a dotted name that starts at a global: `os.path.join`. One that starts at an import
is written from the module: `@app.tax.RATE`, or `@..tax.RATE` for a relative import.
"""

from zlib import crc32

import msgspec

VERSION = 6  # outlines of another version are made anew

INDIRECT = "()"  # among feeds: a call of something that has no name

# What a store goes into.
GLOBAL, INSTANCE, CLASS, PARAMETER, CLOSURE = "global", "instance", "class", "parameter", "closure"
FILE = "file"
# Kinds of statement. A SCRIPT runs only under `if __name__ == "__main__"`.
DEF, HEADER, IMPORT, ASSIGN, FIELD, BARE, SCRIPT, OTHER = range(8)
# Kinds of global.
FUNCTION, TYPE, MUTABLE, CONSTANT = range(4)


class _Part(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    pass


class Store(_Part):
    """An assignment or mutation that may outlast the call."""

    into: str
    target: str  # a chain for GLOBAL; otherwise the attribute, or ""
    guarded: bool = False  # the function also checks what is there, as a cache does
    given: bool = False  # the value comes from the caller
    rebinds: bool = False  # the target is replaced, not changed in place
    method: str = ""  # the call that is taken for a store, if it is no container's own
    feeds: list[str] | None = None  # see `slices`; None where the function's own `feeds` apply
    parameter: str = ""  # its name, for PARAMETER and for a CLOSURE that is a parameter


class Code(_Part):
    digest: bytes
    calls: list[str] = []  # chains that are called
    values: list[str] = []  # chains that are used otherwise
    methods: list[str] = []  # attributes that are called
    attributes: list[str] = []  # attributes that are used otherwise
    words: list[str] = []  # see `word`
    imports: list[str] = []
    stores: list[Store] = []
    escapes: list[str] = []  # chains that are handed to code which may change them
    reflects: list[str] = []  # prefixes of computed attribute names; see `reflection`
    indirect: bool = False  # calls something that has no name
    anywhere: bool = False  # looks into modules that it does not name


class Function(_Part):
    code: Code
    decorators: list[str] = []
    # What it calls or names on the way to its stores. None means all of `code`.
    feeds: list[str] | None = None
    checks: list[str] = []  # the attributes of `self` that its conditions look at
    yields: bool = False
    offers: list[str] = []  # globals that it checks and also hands on: `if not TABLE: fill(TABLE)`
    alters: list[str] = []  # chains whose results it stores into: `settings().debug = True`
    peeks: list[str] | None = None  # all that it takes from modules imported by name; see `peeks`
    is_async: bool = False
    adopts: list[str] = []  # attributes of `self` that it sets to an object made elsewhere
    returns: list[str] = []  # the globals that it may hand out
    recalls: bool = False  # a condition looks at something that an earlier call may have left


class Statement(_Part):
    """At the top of a module, or of the class `owner`. Each imported name is one statement."""

    kind: int
    code: Code
    owner: str = ""
    binds: list[str] = []
    defines: list[str] = []  # the functions whose `def` is part of it
    decorators: list[str] = []
    hints: list[str] = []  # chains in a signature's annotations
    alters: list[str] = []  # chains whose results it acts on: `settings().debug = True`
    holds: bool = False  # in a class: it makes a container that all instances share
    text: bytes = b""  # a digest of a function's source, if its outline can be used again


class Class(_Part):
    bases: list[str] = []
    decorators: list[str] = []
    metaclass: list[str] = []
    keywords: bool = False


class Body(_Part):
    statements: list[Statement]
    functions: dict[str, Function]  # by qualified name; namesakes are merged

    def codes(self) -> list[Code]:
        return [one.code for one in self.statements] + [one.code for one in self.functions.values()]


class Outline(_Part):
    """`body` is decoded only for the modules that a change may concern."""

    body: msgspec.Raw
    vocabulary: str  # every name and word in the body
    defined: dict[str, int]
    aliases: dict[str, list[str]]  # globals that are only another name for a chain
    stars: list[str]
    exports: list[str] | None  # `__all__`; "*" stands for names that are computed
    classes: dict[str, Class]
    loose: list[str]  # imported chains that are used as values; some are whole modules
    reflective: bool  # some of its code `reflects`
    pries: bool  # some of it looks `anywhere`
    parsed: bool = True


def word(text: str) -> str:
    """Strings may spell names and files, but may also be secrets, so only a hash is kept."""
    return f"#{crc32(text.encode(errors='replace')):x}"


def last(chain: str) -> str:
    return chain.rpartition(".")[2].lstrip("@")


def names_in(code: Code, outline: Outline) -> set[str]:
    """The last names of all that `code` calls or uses, and what they are aliases of."""
    names = {*map(last, (*code.values, *code.calls)), *code.attributes, *code.methods}
    for alias in names & outline.aliases.keys():
        names.update(map(last, outline.aliases[alias]))
    return names


def decode_body(outline: Outline) -> Body:
    return _BODIES.decode(outline.body)


_BODIES = msgspec.msgpack.Decoder(Body)
