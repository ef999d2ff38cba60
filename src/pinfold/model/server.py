"""Take a request off the wire, check it as the provider would, and have the script answer it."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import msgspec

from pinfold.core.errors import CheckFailed
from pinfold.model.calls import Api, Charge, Mode, Outcome, Request
from pinfold.model.delivery import Delivery, send_failure, with_call_ids
from pinfold.model.providers import format_of, route
from pinfold.model.providers.base import Rejected, Store
from pinfold.model.replies import Failure
from pinfold.model.script import Unexpected
from pinfold.model.transport import Exchange, Listener

if TYPE_CHECKING:
    from pinfold.model.scripted import ScriptedModel
    from pinfold.model.tally import Tally
    from pinfold.model.upstream import Upstream


class Server:
    """Keeps one address while the scripts come and go: the newest of `models` answers."""

    def __init__(self, first: "ScriptedModel", port: int = 0) -> None:
        self.models = [first]
        self.store: Store = {}
        self.mode: Mode = "replay"
        self.upstream: Upstream | None = None
        self.test = ""  # the running test's id
        self.top: str | None = None  # cassettes are not sought above this folder
        self.controls: dict[str, Callable[[], None]] = {}  # what a POST to each path does
        self._listener = Listener(self._handle, port)
        self.port = self._listener.port
        self.url = f"http://127.0.0.1:{self.port}"

    def forward(self, mode: Mode, tally: "Tally", real: Mapping[str, str]) -> None:
        """From now on, calls that no rule answers go to the providers that `real` names."""
        from pinfold.model.upstream import Upstream

        self.mode, self.upstream = mode, Upstream(real, tally, self.store, self.models[0].report)

    def settle(self) -> None:
        if self.upstream:
            self.upstream.settle()

    def finish_test(self) -> None:
        if self.upstream:
            self.upstream.finish()
        self.test = ""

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
        api = route(path) if exchange.method == "POST" else None
        guess: Api = "anthropic" if "anthropic-version" in exchange.headers else "chat"
        request = Request(
            api or ("gemini" if ":" in path else guess), path, exchange.headers, exchange.body
        )

        def refuse(
            outcome: Outcome, problem: str, failure: Failure, param: str | None = None
        ) -> None:
            request.outcome, request.reply = outcome, failure
            model.report(problem)
            send_failure(exchange, request, failure, param)

        try:
            try:
                self._read(exchange, request, known=api is not None)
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

    def _control(self, exchange: Exchange, path: str, model: "ScriptedModel") -> None:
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
            format_of(request.api).read(request, self.store)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Rejected(f"The request body is malformed: {error}") from None
        except RecursionError:
            raise Rejected("The request body is nested too deeply.") from None

    def _answer(self, exchange: Exchange, request: Request, model: "ScriptedModel") -> None:
        answer = model._by_rule(request)
        if answer is None and self.upstream and self.mode == "live":
            self.upstream.relay(exchange, request, model.ledger)
            return
        if answer is None and (decks := model._decks_for(request)):
            if self.upstream:
                self.upstream.record(exchange, request, model.ledger, decks, self.test)
                return
            answer = model._replay(request, decks)
        answer = answer or model._by_default(request)
        if isinstance(answer, Failure):
            request.outcome, request.reply = "failed", answer
            send_failure(exchange, request, answer)
            return
        request.reply = reply = with_call_ids(request, answer)
        delivery = Delivery(exchange, request, reply, self.store)
        model.ledger.calls.append(Charge(request, reply.usage))
        delivery.send(lambda: model.closed, model.report)
