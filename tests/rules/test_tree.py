import pytest

from pinfold.core.errors import BadInput
from pinfold.rules import assert_none, find_files, search


def names(tree, *patterns, **options):
    found = find_files(*patterns, root=tree.root, **options)
    return [path.relative_to(tree.root).as_posix() for path in found]


def test_patterns(tree):
    files = ["a.py", "src/b.py", "src/[id]/c.py", "src/d.md", "src2/e.py", "src/__pycache__/f.py"]
    tree.write(dict.fromkeys([*files, "env/pyvenv.cfg", "env/g.py"], ""))
    (tree.root / "src/loop").symlink_to(tree.root)
    (tree.root / "src/broken.py").symlink_to("nowhere")
    assert names(tree) == ["a.py", "src/[id]/c.py", "src/b.py", "src2/e.py"]
    assert names(tree, "./src/") == names(tree, tree.root / "src") == ["src/[id]/c.py", "src/b.py"]
    assert names(tree, "*.py", "**/*.md") == ["a.py", "src/d.md"]
    assert names(tree, "src*", exclude="src") == ["src2/e.py"]
    assert names(tree, "src/**", exclude=["**/*.md", "src/[id]"]) == ["src/b.py"]


def test_the_files_are_those_that_git_would_list(tree):
    files = [
        "build/a.py",
        "src/build/b.py",
        "src/c_pb2.py",
        "src/keep_pb2.py",
        "src/x/d.py",
        "e.py",
    ]
    tree.write({".gitignore": "build/\r\n*_pb2.py\n", "src/.gitignore": "!keep_pb2.py\n/x\n"})
    tree.write(dict.fromkeys(files, "")).commit()
    tree.git("add", "-f", "src/build/b.py")
    tree.write({"src/new.py": ""})
    listed = tree.git("ls-files", "--cached", "--others", "--exclude-standard", "*.py").split()
    assert (
        names(tree) == sorted(listed) == ["e.py", "src/build/b.py", "src/keep_pb2.py", "src/new.py"]
    )
    assert names(tree, "src") == sorted(listed)[1:]
    assert names(tree, "build") == ["build/a.py"]


def test_ignore_patterns_of_every_kind_agree_with_git(tree):
    patterns = ["*.py[cod]", "[Bb]uild/", "a[0-9]b", "[!x]y.c", r"\#n", "s p", "/d/**/e", "q? "]
    ignored = ["m.pyc", "Build/f", "a1b", "zy.c", "#n", "s p", "d/1/2/e", "qq"]
    tree.write(dict.fromkeys([*ignored, "m.py", "xy.c", "k/d/e"], "")).git("init", "-q")
    for text in (*patterns, "\n".join(patterns), "*\n!*.py"):
        tree.write({".gitignore": text})
        listed = tree.git("ls-files", "--others", "--exclude-standard").splitlines()
        assert names(tree, "**") == sorted(listed), text


def test_each_pattern_must_match(tree, failure):
    tree.write({"src/a.py": ""})
    assert "`scr` matches no files" in failure(find_files, "src", "scr")[0]
    assert "after exclusions" in failure(search, "x", "src", exclude="src")[0]


def test_search_gives_exact_lines(tree, failure):
    tree.write({"a.py": b"\xef\xbb\xbfprint(1)\r\n\r\n\x0c# \xe9\r\n\r\n  print(2)\r\n"})
    found = search(r"^\s*print\(.*\)$", "a.py", root=tree.root)
    assert failure(assert_none, found, reason="Log it.") == [
        "2 findings. Log it.",
        "a.py:1: print(1)",
        "a.py:5: print(2)",
    ]
    assert_none(search("absent", root=tree.root))
    tree.write({"a.py": "print(1)".encode("utf-16")})
    with pytest.raises(BadInput, match="UTF-16"):
        search("print", root=tree.root)


def test_the_root_is_the_project_of_the_calling_test(lean_pytester):
    lean_pytester.makepyprojecttoml("")
    test = """
        from pinfold.rules import find_files
        def test_it(tmp_path, monkeypatch):
            monkeypatch.chdir(tmp_path)
            assert [path.name for path in find_files("src")] == ["inner.py"]
    """
    files = {"src/outer": "", "member/src/inner": "", "member/setup": "", "member/t/test_it": test}
    lean_pytester.makepyfile(**files)
    lean_pytester.runpytest().assert_outcomes(passed=1)


def test_a_search_reads_python_in_its_declared_encoding(tree):
    from pinfold.rules import search

    tree.write({"app.py": "# coding: latin-1\nNAME = 'café'\n".encode("latin-1")})
    assert [found.message for found in search("café", "app.py", root=tree.root)] == [
        "NAME = 'café'"
    ]
