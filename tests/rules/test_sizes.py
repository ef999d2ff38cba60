import os

from pinfold.core.errors import BadInput
from pinfold.rules import assert_sizes

SOURCE = '''
class Shop:
    @property
    def fits(self):
        a = 1
        return a

    if True:
        async def long(self):
            """
def not_a_function():
            """
'''


def test_limits_name_the_file_and_the_line(tree, failure):
    tree.write({"a.py": SOURCE, "b.py": "x = 1\r\n" * 10, "c.md": "x\n" * 10 + "x"})
    assert failure(assert_sizes, ".", "c.md", file_lines=10, function_lines=3)[1:] == [
        "a.py:8: `Shop.long` has 4 lines; the limit is 3",
        "a.py:11: the file has 11 lines; the limit is 10",
        "c.md:11: the file has 11 lines; the limit is 10",
    ]
    assert_sizes(file_lines=11, function_lines=4, root=tree.root)


def test_an_exemption_fails_once_it_is_not_needed(tree, failure):
    tree.write({"a.py": SOURCE})
    exempt = {"a.py": "a table", "a.py::Shop.long": 4}
    assert_sizes(file_lines=5, function_lines=3, exempt=exempt, root=tree.root)
    tree.write({"a.py": SOURCE + "            pass\n"})
    grown = failure(assert_sizes, file_lines=5, function_lines=3, exempt=exempt)
    assert grown[1:] == ["a.py:8: `Shop.long` has 5 lines; the limit is 4"]
    stale = failure(assert_sizes, file_lines=50, function_lines=30, exempt=exempt)
    assert [line.split(": ")[0] for line in stale] == [
        f"Remove the exemption for {k}" for k in exempt
    ]


def test_the_cache_never_hides_a_change(tree, failure):
    path = tree.write({"a.py": "def f():\n  1\n3  \n4  \n"}).root / "a.py"
    assert_sizes(function_lines=2, root=tree.root)
    before = path.stat()
    path.write_text("def f():\n  1\n  3\n  4\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for _ in range(2):
        assert "has 4 lines" in failure(assert_sizes, function_lines=2)[1]
    [cache] = tree.root.glob(".pinfold/rules-*")
    cache.write_text("{broken")
    assert "has 4 lines" in failure(assert_sizes, function_lines=2)[1]


def test_what_cannot_be_measured_is_no_pass(tree, failure):
    tree.write({"a.py": "x = 1\ndef (:\n", "b.md": ""})
    assert failure(assert_sizes, function_lines=1, error=BadInput)[0].startswith("a.py:2: cannot")
    assert "no function was checked" in failure(assert_sizes, "b.md", function_lines=1)[0]
