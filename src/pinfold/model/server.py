"""Take a request off the wire, check it as the provider would, and have the script answer it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol

import msgspec

from pinfold.core.connections import GUARD_PATH
from pinfold.core.errors import CheckFailed
from pinfold.core.secrets import find_secrets, peek_environment, scrub
from pinfold.model.answers import Answers
from pinfold.model.calls import Charge, Ledger, Mode, Outcome, Request
from pinfold.model.catalog import PROVIDERS
from pinfold.model.delivery import Delivery, send_failure, send_recorded, with_call_ids
from pinfold.model.environment import DUMMY_KEY
from pinfold.model.providers import format_of, guess, route
from pinfold.model.providers.base import NAMED_CONVERSATION, Rejected, Store, encode
from pinfold.model.providers.checks import objection
from pinfold.model.replies import Failure, Reply
from pinfold.model.script import Unexpected
from pinfold.model.transport import Exchange, Listener

if TYPE_CHECKING:
    from pinfold.model.cassette_sets import CassetteSet
    from pinfold.model.endpoints import Endpoint
    from pinfold.model.tally import Tally
    from pinfold.model.upstream import Upstream


class Model(Protocol):
    """What the server needs of a ScriptedModel."""

    requests: list[Request]
    ledger: Ledger
    closed: bool
    model_names: list[str]
    _answers: Answers

    def report(self, problem: str) -> None: ...


class Server:
    """Keeps one address while the scripts come and go: the newest of `models` answers."""

    def __init__(self, first: Model, port: int = 0) -> None:
        self.models = [first]
        self.store: Store = {}
        self.mode: Mode = "replay"
        self.upstream: Upstream | None = None
        self.test = ""  # the running test's id
        self.top: str | None = None  # cassettes are not sought above this folder
        self.controls: dict[str, Callable[[], None]] = {}  # what a POST to each path does
        self.providers = dict(PROVIDERS)
        self.real: Mapping[str, str] = {}  # the variables that ours have replaced
        self.judge: Callable[[str, str, bool], str] | None = None  # the guard, for children
        self._passing_through = False
        self._listener = Listener(self._handle, port)
        self.port = self._listener.port
        self.url = f"http://127.0.0.1:{self.port}"

    def forward(self, mode: Mode, tally: "Tally", real: Mapping[str, str]) -> None:
        """From now on, calls that no rule answers go to the providers that `real` names."""
        from pinfold.model.upstream import Upstream

        self.mode = mode
        self.real = real
        self.upstream = Upstream(tally, self.store, self.models[0].report)

    @contextmanager
    def passing_through(self) -> Iterator[None]:
        """For a live test: a client made at import calls us, but means its provider."""
        self._passing_through = True
        try:
            yield
        finally:
            self._passing_through = False

    def secrets(self, request: Request | None = None) -> dict[str, str]:
        """What must not be stored or shown: the environment's secrets, and a call's own."""
        found = request.headers.secret_words() if request else {}
        return found | find_secrets(peek_environment()) | find_secrets(self.real)

    def settle(self) -> None:
        if self.upstream:
            self.upstream.settle()

    def finish_test(self) -> None:
        if self.upstream:
            self.upstream.finish()
        self.test = ""
        for name in [name for name in self.store if name.startswith(NAMED_CONVERSATION)]:
            del self.store[name]  # the next test may use the same name

    def close(self) -> None:
        self._listener.close()
        self.finish_test()
        if self.upstream:
            self.upstream.tally.close()

    def _handle(self, exchange: Exchange) -> None:
        model = self.models[-1]
        path = exchange.target.partition("?")[0]  # the query may hold a key
        if path in self.controls and exchange.method == "POST":
            self._control(exchange, path, model)
            return
        if path == GUARD_PATH and self.judge:
            verdict = self.judge(*msgspec.json.decode(exchange.body)).encode()
            head = exchange.head(403 if verdict else 200, "text/plain", len(verdict))
            exchange.send(head + verdict)
            return
        known = route(exchange.method, path)
        api, wire = known or guess(path, exchange.headers)
        request = Request(api, path, exchange.headers, exchange.body, wire=wire)
        if path.startswith("/to/"):
            request.provider = path.split("/")[2]

        def refuse(
            outcome: Outcome, problem: str, failure: Failure, param: str | None = None
        ) -> None:
            secrets = self.secrets(request)
            failure = msgspec.structs.replace(failure, message=scrub(failure.message, secrets))
            request.outcome = outcome
            request.reply = failure
            model.report(scrub(problem, secrets))
            send_failure(exchange, request, failure, param)

        try:
            if self._passing_through:
                self._pass_on(exchange, request)
                return
            try:
                self._read(exchange, request, known=known is not None)
            finally:
                model.requests.append(request)
            self._answer(exchange, request, model)
        except Rejected as rejection:
            problem = f"The provider would reject this call to {path}: {rejection}"
            refuse("rejected", problem, rejection.failure, rejection.param)
        except Unexpected as error:
            refuse("unexpected", str(error), Failure(400, f"pinfold: {error}"))
        except BaseException:  # a predicate or a reply function: pytest.fail is no Exception
            import traceback

            problem = f"The script raised while answering {path}:\n{traceback.format_exc()}"
            refuse("unexpected", problem, Failure(400, f"pinfold: {problem}"))

    def _control(self, exchange: Exchange, path: str, model: Model) -> None:
        status = 200
        try:
            self.controls[path]()
        except CheckFailed as error:
            status = 408
            model.report(str(error))
        exchange.send(exchange.head(status, "text/plain", 0))

    def _read(self, exchange: Exchange, request: Request, known: bool) -> None:
        if exchange.flaw:
            raise Rejected(exchange.flaw[1], status=exchange.flaw[0])
        if not known:
            raise Unexpected(f"The scripted model does not serve {exchange.method} {request.path}.")
        try:
            format_of(request.wire).read(request, self.store)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Rejected(f"The request body is malformed: {error}") from None
        except RecursionError:
            raise Rejected("The request body is nested too deeply.") from None

    def _pass_on(self, exchange: Exchange, request: Request) -> None:
        from pinfold.model.upstream import pass_on

        pass_on(exchange, self._endpoint(exchange, request))

    def _endpoint(self, exchange: Exchange, request: Request) -> "Endpoint":
        from pinfold.model.endpoints import endpoint

        real = {**peek_environment(), **self.real}
        real = {name: value for name, value in real.items() if not self._is_ours(value)}
        return endpoint(request, exchange.target, real, self.providers)

    def _is_ours(self, value: str) -> bool:
        return value.startswith((DUMMY_KEY, f"{self.url}/")) or value == self.url

    def _answer(self, exchange: Exchange, request: Request, model: Model) -> None:
        if request.api == "lookup":
            self._look_up(exchange, request, model)
            return
        # A provider that is asked, or was recorded, knows best what it accepts.
        rejection = objection(request)
        if rejection and not (self.upstream or model._answers.sets_for(request)):
            raise rejection
        rule = model._answers.rule_for(request)
        if rule:
            answer = rule.respond(request)
        elif self.upstream and self.mode == "live":
            request.forwarded = True
            self.upstream.relay(exchange, request, self._endpoint(exchange, request), model.ledger)
            return
        elif sets := model._answers.sets_for(request):
            replayed = self._from_cassettes(exchange, request, model, sets)
            if replayed is None:
                return
            answer = replayed
        else:
            answer = model._answers.by_default(request, self.mode)
        if rejection:
            raise rejection
        self._send(
            exchange, request, model, answer, repeatable=rule is None or rule.kind == "reply"
        )

    def _send(
        self,
        exchange: Exchange,
        request: Request,
        model: Model,
        answer: Reply | Failure,
        *,
        repeatable: bool,
    ) -> None:
        """An answer that can be given again and again may keep a tool loop going for ever."""
        if isinstance(answer, Failure):
            request.outcome = "failed"
            request.reply = answer
            send_failure(exchange, request, answer)
            return
        reply = with_call_ids(request, answer)
        if reply.tool_calls and repeatable:
            model._answers.loops.check(request, reply)
        request.reply = reply
        delivery = Delivery(exchange, request, reply, self.store)
        model.ledger.calls.append(Charge(request, reply.usage))
        delivery.send(lambda: model.closed, model.report)

    def _from_cassettes(
        self, exchange: Exchange, request: Request, model: Model, sets: "list[CassetteSet]"
    ) -> Reply | None:
        """None if the call has been answered, in the provider's own words."""
        if self.upstream:
            request.forwarded = True
            to = self._endpoint(exchange, request)
            self.upstream.record(exchange, request, to, model.ledger, sets, self.test)
            return None
        from pinfold.model.recordings import to_answer

        match = model._answers.replay(request, sets, self.test, self.secrets(request))
        reply, documents = to_answer(match.call, request, match.values, self.store)
        if documents is None:
            return reply
        request.reply = reply
        model.ledger.calls.append(Charge(request, reply.usage))
        send_recorded(exchange, request, documents)
        return None

    def _look_up(self, exchange: Exchange, request: Request, model: Model) -> None:
        """Lists and counts are made up in a recording too, as they will be in its replay."""
        from pinfold.model.providers import lookups

        if self.upstream and (self.mode == "live" or lookups.creates_conversation(request)):
            request.forwarded = True
            self.upstream.relay(exchange, request, self._endpoint(exchange, request), None)
            return
        body = encode(lookups.answer(request, model.model_names, self.store))
        request.outcome = "complete"
        request.reply = Reply()
        exchange.send(exchange.head(200, "application/json", len(body)) + body)
