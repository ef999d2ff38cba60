"""A small dose of the fuzzing in `scripts/stress`, and the inputs with which it once went red."""

import json
import sysconfig
from pathlib import Path
from random import Random

import pytest
from stressing import samples
from stressing.fuzz import Parser, fuzz, within
from stressing.parsers import PARSERS, check_library, check_python
from stressing.place import Broken

from pinfold.core.errors import BadInput
from pinfold.gate.source.build import outline_of

PATIENCE = 10  # seconds of CPU, far above what any input takes


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("PINFOLD_STORE", str(tmp_path / "store"))


@pytest.mark.parametrize("name", PARSERS)
def test_mangled_input_is_read_or_refused(name, tmp_path):
    assert fuzz(PARSERS[name], tmp_path, Random(name), 60, PATIENCE) < 60


def wrong(text):
    assert text == "1 2"


def endless(text):
    while text != "1 2":
        pass


@pytest.mark.parametrize(
    ("read", "fault"),
    [(lambda text: {"1 2": 0}[text], "crash"), (wrong, "wrong result"), (endless, "hang")],
)
def test_the_fuzzer_can_go_red(read, fault, tmp_path):
    with pytest.raises(Broken, match=f"^{fault}"):
        fuzz(Parser(read, ("1 2",)), tmp_path, Random(1), 3, 0.05)


def case(**changes):
    return json.dumps(samples.CASE | changes)


REFUSED = {
    "half an emoji in an id": ("cases.json", case(id="\ud83d"), "surrogates"),
    "a deep label": ("cases.json", case(input=0).replace("3", "[" * 600 + "]" * 600), "100 levels"),
    "a key twice": ("script.json", '{"rules": [], "rules": []}', "`rules` appears twice"),
    "a key that JSON lacks": ("cassette.yaml", samples.CASSETTE_YAML.replace("id:", "~:"), "keys"),
    "an endless key": ("settings", "[tool.pinfold" + ".a" * 200_000 + "]", "100 parts"),
    "an endless version": ("baseline", "# pinfold ratchet v" + "1" * 5000, "newer"),
    "filters in filters": ("mask", "$" + "[?@" * 2000 + "]" * 2000, "Cannot read the mask"),
    "an endless exponent": ("mask", "$..[?@.id==1e" + "9" * 30 + "]", "matches nothing"),
    "a run of spaces": ("requirements", "a" + " " * 200_000 + "b", "cannot read"),
    "an odd encoding": ("junit", '<?xml version="1.0" encoding="none"?><a/>', "encoding"),
}


@pytest.mark.parametrize("what", REFUSED)
def test_the_refusal_names_the_cause(what, tmp_path, monkeypatch):
    name, text, cause = REFUSED[what]
    monkeypatch.chdir(tmp_path)
    with within(PATIENCE), pytest.raises(BadInput, match=cause):
        PARSERS[name].read(text)


def test_real_python_is_read_as_python_reads_it():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    for path in Random(1).sample([file for file in files if file.stat().st_size < 30_000], 12):
        source = path.read_bytes()
        check_python(source)  # all of these are valid, so a refusal fails the test too
        assert outline_of(source).parsed, path


def test_the_library_check_goes_red_if_every_file_is_refused(monkeypatch):
    def refuse(source):
        raise BadInput("not Python")

    monkeypatch.setattr("stressing.parsers.outline_of", refuse)
    with pytest.raises(Broken, match="3 of 3 files were refused"):
        check_library(Random(1), 3)
