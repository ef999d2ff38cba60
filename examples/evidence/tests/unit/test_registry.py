from pathlib import Path

import pytest
import vcr
from evidence.registry import Registry, RegistryError


@pytest.fixture
def registry():
    with vcr.use_cassette(Path(__file__).parent / "recorded/registry.yaml", record_mode="none"):
        yield Registry("http://registry.example")


def test_a_retraction_notice_marks_the_source(registry):
    assert registry.fetch("10.5555/case-05").retracted


def test_a_correction_is_no_retraction(registry):
    source = registry.fetch("10.5555/case-01")
    assert not source.retracted
    assert "lowered blood pressure" in source.text


def test_an_unknown_work_is_an_error(registry):
    with pytest.raises(RegistryError, match="404"):
        registry.fetch("10.5555/unknown")
