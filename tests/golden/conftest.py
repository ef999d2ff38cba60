import pytest


@pytest.fixture
def suite(lean_pytester):
    """`suite.write(files)` and `suite.run(*arguments)`, in a folder that is its own project."""
    lean_pytester.makeini("[pytest]")

    class Suite:
        path = lean_pytester.path

        def write(self, files):
            for name, content in files.items():
                if name.endswith(".py"):
                    lean_pytester.makepyfile(**{name[:-3]: content})
                else:
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                    (self.path / name).write_bytes(content)

        def run(self, *arguments):
            return lean_pytester.runpytest("--assert=plain", *arguments)

        def goldens(self):
            found = (path for path in self.path.glob("golden/**/[!.]*") if path.is_file())
            return {
                path.relative_to(self.path / "golden").as_posix(): path.read_bytes()
                for path in found
            }

    return Suite()


@pytest.fixture(autouse=True)
def no_bytecode(monkeypatch):
    """Inner tests are rewritten within the second, which a cached file would hide."""
    monkeypatch.setattr("sys.dont_write_bytecode", True)
