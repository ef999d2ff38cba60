import json


def test_a_registered_skill_gets_the_current_task(tasks):
    tasks.run_json_ok("start", 1)
    assert tasks.run_json_err("skill", "run", "echo").error.code == "not_found"
    tasks.run_json_ok("skill", "register", "echo", "cat", "-")
    output = tasks.run_json_ok("skill", "run", "echo").data["output"]
    assert json.loads(output)["title"] == "Write the manual"


def test_a_script_in_the_project_is_a_skill_and_may_fail(tasks):
    tasks.write({"skills/lint.sh": "echo untidy >&2; exit 7"})
    tasks.run_json_ok("start", 1)
    assert (
        tasks.run_json_err("skill", "run", "lint").error.message == "lint exited with 7: untidy\n"
    )
