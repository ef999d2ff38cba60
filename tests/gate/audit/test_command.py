import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--only 3,x", "not `x`"),
        ("--commits 2 --seed 1", "do not go with it"),
        ("--kinds constants", "Did you mean `constant`"),
        ("--within nowhere", "nowhere is no file or folder"),
        ("--budget soon", "not a duration"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(project, arguments, message):
    error = project.json("audit", *arguments.split())["error"]
    assert error["exit_code"] == 2
    assert message in error["message"]
