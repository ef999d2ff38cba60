"""An eval under the gate depends on its cases and its task, not on its reports or on git."""

FILES = {
    "pytest.ini": "[pytest]",
    "cases.csv": "id,category,input.text,expected.size\nshort,x,a,1\nlong,x,abc,3\n",
    "app.py": "def size(text):\n    return str(len(text))\n",
    "test_eval.py": """
        import os, app
        from pinfold.evals import Outcome, evaluate, load_cases

        def task(case):
            if case.id == "long" and os.path.isdir("../interrupt"):
                raise KeyboardInterrupt
            return Outcome({"size": app.size(**case.input) if case.id == "short" else "3"})

        def test_eval():
            evaluate(load_cases("cases.csv"), task, resume=True)
    """,
}


def gate(project, changes):
    data = project.write(changes).json("gate")["data"]
    return len(data["selected"]), data["failed"]


def test_only_a_change_to_its_inputs_runs_an_eval(project):
    assert gate(project.write(FILES).commit(), {}) == (1, 0)
    assert gate(project, {"README.md": "new"}) == (0, 0)
    assert gate(project, {"evals/baselines/eval-eval.json": "damaged"}) == (1, 1)
    (project.root / "evals/baselines/eval-eval.json").unlink()
    assert gate(project, {"cases.csv": FILES["cases.csv"].replace("a,1", "a,2")}) == (1, 1)


def test_a_resumed_eval_still_depends_on_the_code_behind_its_kept_answers(project, tmp_path):
    (tmp_path / "interrupt").mkdir()
    assert project.write(FILES).commit().pinfold("gate").returncode == 130
    (tmp_path / "interrupt").rmdir()
    assert gate(project, {}) == (1, 0)
    assert gate(project, {"app.py": FILES["app.py"].replace("len(text)", "0")}) == (1, 1)
