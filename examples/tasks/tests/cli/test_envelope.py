"""Other programs parse this output. A changed golden here is a change to their contract."""


def test_success(tasks, golden):
    golden.json("list", tasks.run_json_ok("list").run.stdout)
    golden.text("doctor", tasks.run_ok("doctor").transcript)


def test_errors(tasks, golden):
    golden.json("not-found", tasks.run_json_err("show", 7).run.stderr)
    assert tasks.run_json_err("no-such-command").error.exit_code == 2
