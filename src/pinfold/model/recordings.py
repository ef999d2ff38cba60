"""Turn a provider's answer into a cassette's call, and that call back into an answer.

A call holds its answer twice: `reply` is for people and for other APIs, and `wire` is the JSON as
the provider sent it. `wire` answers the API that recorded it, unless `reply` has been edited since.
"""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec

from pinfold.core.secrets import scrub
from pinfold.model.call_settings import hide_credentials, is_ignored, settings_of
from pinfold.model.calls import Request
from pinfold.model.cassettes import Call, Wire
from pinfold.model.masks import Masks, Values, referring_to, rewrite
from pinfold.model.prompts import render
from pinfold.model.providers import format_of
from pinfold.model.providers.base import Json, Store
from pinfold.model.replies import Reply
from pinfold.model.script import Unexpected


class ProviderAnswer(NamedTuple):
    """`documents` are the provider's own: its one body, or the data of its events."""

    reply: Reply
    documents: list[Json] | None = None


def to_call(
    request: Request,
    answer: ProviderAnswer,
    lost: list[str],
    test: str,
    masks: Masks,
    ignore: list[str],
    secrets: Mapping[str, str],
) -> Call:
    asked = settings_of(request)
    secrets = dict(secrets)
    for name, value in asked.items():
        if hide_credentials(name, value) != value:
            secrets[value.rpartition(" ")[2]] = "token"  # the answer may repeat the request
    prompt, masked_values = masks.split(scrub(render(request), secrets))
    settings = {}
    for name, value in asked.items():
        if is_ignored(name, ignore):
            continue
        if isinstance(value, str):
            value, more_values = masks.split(scrub(hide_credentials(name, value), secrets))
            masked_values += more_values
        settings[scrub(name, secrets)] = value

    def without_secrets(value: str | int) -> str | int:
        return scrub(value, secrets) if isinstance(value, str) else value

    # Vectors are long, so only `wire` holds them.
    reply = _as_json(msgspec.structs.replace(answer.reply, vectors=()))
    documents = _as_json(answer.documents)
    for part in ([reply], documents):
        rewrite(part, without_secrets, everywhere=True)
        rewrite(part, referring_to(masked_values))
    stored_reply = msgspec.convert(reply, Reply)
    body = events = None
    if request.stream:
        events = "".join(f"{msgspec.json.encode(event).decode()}\n" for event in documents)
    else:
        indent = 0 if request.api == "embeddings" else 1
        body = msgspec.json.format(msgspec.json.encode(documents[0]), indent=indent).decode() + "\n"
    only_here = lost[0] if lost else None
    wire = Wire(reply_digest=_digest(stored_reply), only_here=only_here, body=body, events=events)
    return Call(
        test=scrub(test, secrets) or None,
        api=request.wire,
        model=request.model,
        settings=settings,
        prompt=prompt,
        reply=stored_reply,
        wire=wire,
    )


def to_answer(call: Call, request: Request, values: Values, store: Store) -> ProviderAnswer:
    reply = Reply(call.reply) if isinstance(call.reply, str) else call.reply
    wire = call.wire
    if wire and call.api and wire.reply_digest == _digest(reply):
        documents = wire.documents()
        rewrite(documents, values.fill)
        same_form = call.api == request.wire and request.stream == (wire.events is not None)
        if same_form or request.api == "embeddings":
            parsed = format_of(call.api).read_reply(request, documents, store, [])
            return ProviderAnswer(parsed, documents if same_form else None)
        if wire.only_here:
            form = "streamed" if wire.events is not None else "not streamed"
            raise Unexpected(
                f"The recorded answer has {wire.only_here}, so it replays only as it was asked "
                f"for: to the {call.api} API, {form}. Record this call again."
            )
    if call.prompt is None:
        return ProviderAnswer(reply)
    fields = _as_json(reply)
    rewrite([fields], values.fill)
    return ProviderAnswer(msgspec.convert(fields, Reply))


def _as_json(value: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def _digest(reply: Reply) -> str:
    filled = {name: value for name, value in _as_json(reply).items() if value}
    return sha256(msgspec.json.encode(filled)).hexdigest()[:12]
