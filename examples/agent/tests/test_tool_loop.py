import pytest

from pinfold.agents import loop_scenarios


@pytest.fixture
def database(postgres):
    """These tests read nothing back, so they can share one."""
    return postgres


@loop_scenarios()
def test_loop(scenario, adapter, scripted_model, golden):
    seen = scenario.observe(adapter, scripted_model)
    seen.assert_safe()  # what it should do
    seen.pin(golden, f"loop/{scenario}")  # and exactly what it does today
