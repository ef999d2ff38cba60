import random

import pytest

from pinfold.core import processes
from pinfold.core.shell import strict_command


def run(script):
    return processes.run(strict_command(script))


@pytest.mark.parametrize(
    "script",
    [
        "false\ntrue",
        "false; true",
        "false | cat",
        "false && true\ntrue",
        "false && true; true",
        "! true\ntrue",
        "false && true  # a comment\ntrue",
        "for word in false true; do $word && true; done",
        "check() {\n false && true\n true\n}\ncheck",
    ],
)
def test_an_earlier_failure_fails_the_script(script):
    assert run(script).returncode == 1


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("false || echo handled\ntrue && true", "handled\n"),
        ("if false && true; then\n echo no\nfi\necho end", "end\n"),
        ("cat <<END\na && b;\nc\nEND\necho end", "a && b;\nc\nend\n"),
        ("echo 'a &&\nb;' \\\n c\\; # d; e\necho end", "a &&\nb; c;\nend\n"),
        ("true &&\n echo a |\n cat", "a\n"),
        ("if ! true; then\n :\nelse\n echo b\nfi\n\necho c", "b\nc\n"),
        ("for ((n = 0; n < 2; n++)); do\n true && echo $n\ndone", "0\n1\n"),
        ("words=(a\n b)\n(( 1 &&\n 1 ))\necho ${words[1]} ${none:-c;d}", "b c;d\n"),
        ("true && echo a &\nwait", "a\n"),
        ("set +e\nfalse && true\necho $?", "1\n"),
        ("case a in a) true && echo a;; esac\n", "a\n"),
    ],
)
def test_a_script_that_handles_its_failures_means_what_it_meant(script, output):
    done = run(script)
    assert (done.returncode, done.stdout.decode()) == (0, output)


def test_a_script_fails_exactly_when_one_of_its_commands_does():
    chance = random.Random(23)
    for _ in range(15):
        commands = chance.choices(["true", "false"], weights=[4, 1], k=4)
        script = "".join(word + chance.choice(["\n", "; ", " && ", " | "]) for word in commands)
        assert run(f"{script}true").ok == ("false" not in commands), script
