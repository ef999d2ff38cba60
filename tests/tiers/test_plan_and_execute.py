"""The gate as tiers and mutants call it."""

import sys

SCRIPT = """
    import os
    from pinfold.gate import Gate, GateRequest

    with Gate(GateRequest()) as gate:
        plan = gate.plan()
        assert plan.needs_pytest and plan.full and plan.seconds_due is None
        assert not os.path.exists("../ran")
        assert gate.execute().passed == 1
    os.unlink("../ran")
    with Gate(GateRequest()) as gate:
        assert gate.plan() == (False, None, [], 0.0)
        assert gate.execute().left_out == 1
    assert not os.path.exists("../ran")
"""


def test_a_plan_runs_nothing_and_says_what_executing_will_do(project):
    test = "import os\ndef test_it(): os.mkfifo('../ran')"
    project.write({"test_it.py": test, "../script.py": SCRIPT}).commit()
    done = project.run(sys.executable, "../script.py")
    assert done.returncode == 0, done.stdout + done.stderr
