def test_unknown_command_is_bad_usage_in_the_envelope(project):
    envelope = project.json("nonsense")
    assert envelope["schema"] == "pinfold.cli.v1"
    assert (envelope["error"]["code"], envelope["error"]["exit_code"]) == ("usage", 2)


def test_mistake_shows_no_traceback(project):
    done = project.pinfold("--nonsense")
    assert done.returncode == 2
    assert "--nonsense" in done.stderr
    assert "Traceback" not in done.stderr
