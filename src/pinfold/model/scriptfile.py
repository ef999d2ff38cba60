"""A script written as YAML or JSON, for `pinfold serve`."""

import os
from typing import Annotated, Literal

import msgspec

from pinfold.core.errors import BadInput, Invalid
from pinfold.core.files import read_text
from pinfold.model import documents
from pinfold.model.replies import Failure, Hold, Reply
from pinfold.model.script import Rule
from pinfold.model.scripted import ScriptedModel

_Marker = Annotated[str, msgspec.Meta(pattern=r"\S")]


class _Hold(msgspec.Struct, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9_-]+\Z")]
    at: Annotated[int, msgspec.Meta(ge=0)] = 0


class _Rule(msgspec.Struct, forbid_unknown_fields=True):
    when: _Marker | None = None
    reply: Reply | str | None = None
    error: Failure | None = None
    hold: _Hold | None = None

    def __post_init__(self) -> None:
        if (self.reply is None) == (self.error is None):
            raise Invalid("Give either `reply` or `error`.")
        if self.hold and self.error:
            raise Invalid("Only a `reply` can be held.")


class _Load(msgspec.Struct, forbid_unknown_fields=True):
    version: str
    when: _Marker | None = None
    marker: str | None = None
    mask: list[str] = []
    ignore: list[str] = []
    embeddings: bool = False


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: int = documents.FORMAT
    expect: list[_Rule] = []
    once: list[_Rule] = []
    rules: list[_Rule] = []
    load: list[_Load | str] = []


def follow(model: ScriptedModel, path: str) -> None:
    """Give `model` the script at `path`. Its cassettes lie in `cassettes/` beside it."""
    script = documents.parse(read_text(path, limit=documents.SIZE_LIMIT), path, _File)
    kinds: dict[str, Literal["expect", "once", "reply"]] = {
        "expect": "expect",
        "once": "once",
        "rules": "reply",
    }
    place = path
    try:
        standing: set[str | None] = set()
        for key, kind in kinds.items():
            for index, rule in enumerate(getattr(script, key)):
                place = f"{path}: $.{key}[{index}]"
                if kind == "reply":
                    if rule.when in standing:
                        raise BadInput("An earlier rule has the same `when`.")
                    standing.add(rule.when)
                model._answers.script.add(Rule(kind, rule.when, _answer(rule, model), place))
        folder = os.path.join(os.path.dirname(path), "cassettes")
        for index, given in enumerate(script.load):
            place = f"{path}: $.load[{index}]"
            options = msgspec.structs.asdict(_Load(given) if isinstance(given, str) else given)
            model.load(options.pop("version"), folder=folder, **options)
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None


def _answer(rule: _Rule, model: ScriptedModel) -> Reply | Failure:
    if rule.error:
        return rule.error
    reply = rule.reply if isinstance(rule.reply, Reply) else Reply(rule.reply or "")
    if not rule.hold:
        return reply
    hold = Hold(rule.hold.at)
    address = f"/pinfold/holds/{rule.hold.name}"
    controls = model._server.controls
    if f"{address}/wait" in controls:
        raise BadInput(f"An earlier hold has the name `{rule.hold.name}`.")
    controls |= {f"{address}/wait": hold.wait, f"{address}/release": hold.release}
    fields = msgspec.structs.asdict(reply)
    fields["hold"] = hold
    return Reply(**fields)  # anew, so that the hold's place is checked
