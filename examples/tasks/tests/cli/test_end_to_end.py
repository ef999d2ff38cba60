def test_a_task_from_start_to_done(tasks):
    tasks.run_json_ok("add", "Ünïcode — and 'quotes'")
    tasks.run_json_ok("start", 2)
    assert tasks.run_json_err("move", "done").error.code == "bad_transition"
    tasks.run_json_ok("move", "review")
    tasks.run_json_ok("move", "done")
    tasks.run_json_ok("remove", 1)
    done = {"id": 2, "title": "Ünïcode — and 'quotes'", "state": "done"}
    assert tasks.run_json_ok("list").data == [done]


def test_a_session_continues_in_the_next_invocation_and_from_a_subfolder(tasks):
    tasks.write({"docs/notes.md": ""})
    assert tasks.run_json_err("show").error.code == "no_session"
    tasks.run_json_ok("start", 1)
    assert tasks.run_json_ok("show", cwd="docs").data["state"] == "active"
