from pinfold.rules import assert_generated, assert_no_imports, assert_sizes


def test_the_workflow_knows_no_storage():
    assert_no_imports(["tasks.workflow", "tasks.skills"], ["tasks.*_hub", "tasks.cli"])


def test_the_command_never_runs_on_the_fake():
    assert_no_imports("tasks.cli", "tasks.memory_hub")


def test_sizes():
    assert_sizes("src", file_lines=150, function_lines=40)


def test_the_workflow_page_is_current():
    assert_generated("WORKFLOW.md", "python -m tasks.workflow > WORKFLOW.md")
