from pinfold.model import Hold, Reply

QUESTION = "Does velorin lower blood pressure in mice?", "10.5555/case-01"


def calls(model, version):
    return sum(version in request.system for request in model.requests)


def test_a_question_becomes_an_approved_summary(api, scripted_model):
    question = api.ask(*QUESTION)
    assert api.summary(question["id"]) == ""
    assert api.approve(question["id"], "editor") == []
    assert api.summary(question["id"]) == (
        "- Velorin lowered blood pressure in mice by 12 mmHg. [10.5555/case-01]\n"
    )
    total = scripted_model.ledger.total
    assert question["tokens"] == {"input": total.input, "output": total.output}


def test_a_bad_reply_is_asked_for_again(api, scripted_model):
    scripted_model.when("extract@v1").once("{not json")
    assert api.ask(*QUESTION)["claims"][0]["verified"]
    assert calls(scripted_model, "extract@v1") == 2


def test_an_unknown_source_fails_without_a_call_to_the_model(api, scripted_model):
    assert api.ask("Anything?", "10.5555/unknown")["status"] == "failed"
    assert scripted_model.requests == []


def test_a_killed_service_resumes_where_it_was(api, service, scripted_model):
    hold = Hold()
    scripted_model.when("verify@v1").once(Reply('{"verdict": "refuted"}', hold=hold))
    id = api.submit(*QUESTION)
    hold.wait()
    service.kill()
    hold.release()
    service.start()
    assert api.wait(id)["claims"][0]["verified"]
    assert [calls(scripted_model, f"{stage}@v1") for stage in ("plan", "extract", "verify")] == [
        1,
        1,
        2,
    ]
