"""A mutant's text with the original's behaviour.

A test that reads source text, such as a ratchet or a size limit, fails on a mutant without having
noticed any safeguard. A placebo finds such tests out. The mutated source is on disk, beside
bytecode of the original that Python is told not to check (PEP 552). So whoever imports the file,
in any process, gets the original, and whoever reads it sees the mutant.
"""

import ast
import py_compile
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pinfold.core.files import write_atomically
from pinfold.core.sources import source_encoding
from pinfold.gate import Scratch
from pinfold.safeguards.mutants.verdicts import Mutant


@contextmanager
def placebo(scratch: Scratch, mutant: Mutant, *, tripwire: Path | None = None) -> Iterator[None]:
    """Enter while the copy is unmutated. Files other than Python modules stay as they are.

    A file that is run as a script has no bytecode, and so behaves as the mutant after all. If
    that happens, it creates the file `tripwire`.
    """
    sources: dict[str, bytes] = {}
    bytecode: dict[Path, bytes] = {}
    for name, content in mutant.files.items():
        if content is None or not name.endswith(".py"):
            continue
        sources[name] = _with_tripwire(content, tripwire) if tripwire else content
        path = scratch.root / name
        if compiled := _unchecked_bytecode(path, scratch.aside / "placebo.pyc"):
            cached = f"{path.stem}.{sys.implementation.cache_tag}.pyc"
            bytecode[path.parent / "__pycache__" / cached] = compiled
    with scratch.changed(sources):  # which also removes the bytecode at the end
        for path, compiled in bytecode.items():
            write_atomically(path, compiled)
        yield


def _unchecked_bytecode(source: Path, draft: Path) -> bytes | None:
    """None for a file that the mutant adds, or that does not compile."""
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    try:
        with warnings.catch_warnings(action="ignore"):
            py_compile.compile(str(source), str(draft), doraise=True, invalidation_mode=unchecked)
    except (OSError, py_compile.PyCompileError):
        return None
    return draft.read_bytes()


def _with_tripwire(content: bytes, tripwire: Path) -> bytes:
    """It goes ahead of the first statement that need not be first itself."""
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(content)
    statements = module.body[1:] if ast.get_docstring(module) is not None else module.body
    ordinary = [node for node in statements if getattr(node, "module", "") != "__future__"]
    if not ordinary:
        return content
    first = ordinary[0]
    line = min(node.lineno for node in [first, *getattr(first, "decorator_list", ())])
    lines = content.decode(source_encoding(content)).encode().splitlines(keepends=True)
    lines.insert(line - 1, f"open({str(tripwire)!a}, 'w').close()\n".encode())
    return b"".join(lines).decode().encode(source_encoding(content))
