import ast
import random
import sysconfig
from pathlib import Path

import pytest

from pinfold.gate.imports.scan import scan


def statements(source):
    return {(line, name) for line, kind, name in scan(source) if kind != "string"}


def strings(source):
    return {name for _, kind, name in scan(source.encode()) if kind == "string"}


def parsed(source):
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found |= {(node.lineno, alias.name) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            start = "." * node.level + (f"{node.module}." if node.module else "")
            found |= {(node.lineno, start + alias.name) for alias in node.names}
    return found


PIECES = [
    "import a",
    "import a.b as c, d  # import no",
    "import a . b",
    "from . import x",
    "from .import x",
    "from..a import(x, y)",
    "from a import *",
    "from imports.importer import imported as _from",
    "from a import (\n  x,  # not (this), nor that\n  y as z,\n)",
    "from a \\\n  import x, \\\n  y",
    "x = 1; import a; import b",
    "if x: import a",
    "def f():\n\timport é.ü\n\tyield from g",
    "try:\n  raise E from e\nexcept E: from a import b",
    "reimport = import_a = from_ = 1",
    "x = 'import no'",
    "x = '\\'\"\"\"'",
    "x = r'\\\\'; import a",
    "x = '''\nimport no\n\"\"\"'''",
    'x = """a""" "" """\\""""',
    "# it's ''' import no",
    "x = f'{a!r}\"' 'a.b' \"a.b'\"",
    "x = 'a.b\"'; import a",
    "x = f'a.{b[\"c\"]}'; import a",
    'x = \'a.b""""c\'; import a',
    "x = 'one \\\nimport no'",
]


def test_agrees_with_the_parser_on_shuffled_statements():
    generator = random.Random(1)
    for _ in range(300):
        pieces = generator.sample([*PIECES, "__import__"], 8)
        source = "\n".join(pieces).replace("\n", generator.choice(["\n", "\r\n"])).encode()
        assert statements(source) == parsed(source), source


def test_agrees_with_the_parser_on_the_standard_library():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    for path in random.Random(2).sample(files, 20):
        assert statements(path.read_bytes()) == parsed(path.read_bytes()), path


@pytest.mark.parametrize(
    "source",
    [
        b"\xef\xbb\xbfimport a\n",
        b"# coding: latin-1\nx = '\xe9'\nimport a\n",
        b"x = '\xff'\nimport a",
        b"def broken(:\n    import a\n",
        b"x = 'unclosed\nimport a\n",
        b'x = """unclosed\nimport a\n',
        b"<<<<<<< ours\nimport a\n=======\n",
        b"x = 1\0\nimport a\n",
    ],
)
def test_reads_odd_and_broken_files(source):
    assert {name for _, name in statements(source)} == {"a"}


def test_module_names_in_strings():
    assert strings("patch('a.b.c'); run('a.b:main'); x['key']; 'two words'") == {
        "a.b.c",
        "a.b.main",
    }
    assert strings("pytest_plugins = ['fixtures']") == {"fixtures"}
    assert strings("import_module(f'a.b.{name}'); import_module('.c', p)") == {"a.b.*", ".c"}
    assert strings("import_module('.' + name)") == {".*"}
    assert strings("import_module(name.split('.')[0])") == set()
    assert strings('"""\n>>> from a import b\n"""') == {"a.b"}


def test_typing_blocks_are_marked():
    source = b"if t.TYPE_CHECKING:\n    import a\n\n    import b\nelse:\n    import c\nimport d\n"
    assert [kind for _, kind, _ in scan(source)] == ["typing", "typing", "import", "import"]
