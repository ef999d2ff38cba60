def test_every_command_has_help(bare):
    assert {"setup", "move", "skill register", "skill run"} < set(bare.smoke())
