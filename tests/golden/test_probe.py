import json

import msgspec
import pydantic_core
import pytest

from pinfold.core.errors import BadInput
from pinfold.golden import serializer_probe


def test_it_pins_what_the_standard_library_writes_and_refuses(golden):
    golden.json("probe-of-json-dumps", serializer_probe(json.dumps))


def test_it_tells_encoders_apart():
    lenient, fast, typed = (
        json.loads(serializer_probe(encode))
        for encode in (
            lambda v: json.dumps(v, default=str),
            msgspec.json.encode,
            pydantic_core.to_json,
        )
    )
    assert lenient["datetime"] == {"value": "2024-02-29 13:05:09.123450+05:30"}
    assert fast["datetime"] == {"value": "2024-02-29T13:05:09.123450+05:30"}
    assert fast["duration"] != typed["duration"]
    assert fast["bytes"] != typed["bytes"]


def test_an_encoder_may_return_plain_data():
    assert json.loads(serializer_probe(msgspec.to_builtins))["date"] == {"value": "2024-02-29"}


@pytest.mark.parametrize("encode", [lambda: "{}", repr, lambda value: None])
def test_an_encoder_that_never_works_is_an_error(encode):
    with pytest.raises(BadInput, match="nothing to pin"):
        serializer_probe(encode)
