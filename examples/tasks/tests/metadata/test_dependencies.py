from pinfold.rules import assert_dependencies


def test_no_banned_dependency():
    assert_dependencies(
        {
            "requests": "The command works offline.",
            "langchain*": "Skills are plain commands, and need no framework.",
        }
    )
