def test_doctor_says_to_set_up(bare):
    error = bare.run_json_err("doctor").error
    assert error.code == "not_set_up" and "tasks setup" in error.message


def test_a_second_setup_keeps_the_tasks(tasks):
    assert tasks.run_json_ok("setup").data["created"] is False
    assert tasks.run_json_ok("doctor").data["tasks"] == 1


def test_doctor_finds_damage(tasks):
    hub = tasks.folder / ".tasks/hub.json"
    hub.write_text(hub.read_text().replace('"open"', '"lost"'))
    assert tasks.run_json_err("doctor").error.code == "unhealthy"
    hub.write_text("{")
    assert tasks.run_json_err("doctor").error.code == "corrupt_hub"
