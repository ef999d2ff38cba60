import pytest


@pytest.fixture
def tree(project):
    """A project that is its own work tree, without the cost of `git init`."""
    return project.write({"pyproject.toml": "[project]\nname = 'shop'\n"})


@pytest.fixture
def failure(tree):
    """Calls a rule on `tree`, and returns the lines of the failure that it must raise."""

    def call(rule, *arguments, error=AssertionError, **options):
        with pytest.raises(error) as raised:
            rule(*arguments, root=tree.root, **options)
        return [line.strip() for line in str(raised.value).split("\n")]

    return call
