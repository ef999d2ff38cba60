"""Find the one definition for a step, and work out what to call it with."""

# cucumber-expressions ships no type marker.
# mypy: disable-error-code="import-untyped"

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from cucumber_expressions.errors import CucumberExpressionError
from cucumber_expressions.expression import CucumberExpression
from cucumber_expressions.expression_generator import CucumberExpressionGenerator
from cucumber_expressions.parameter_type import ParameterType
from cucumber_expressions.parameter_type_registry import ParameterTypeRegistry

from pinfold.core.errors import BadInput
from pinfold.features.parsing import Step
from pinfold.features.steps import Definition, DocString, Table

_NAMES = {"table": ("table", "datatable", "data_table"), "docstring": ("docstring", "doc_string")}
# A Then step never falls back: a Given of the same words would set what it was meant to check.
_FALLBACKS = {"given": ("when", "then"), "when": ("given", "then"), "then": ()}


class Unmatched(Exception):
    """No definition can run this step. The message says why, and `stub` is code to paste."""

    def __init__(self, message: str, stub: str = "") -> None:
        super().__init__(message)
        self.stub = stub


class _Matcher:
    def __init__(self, definition: Definition, types: Any, place: str) -> None:
        self.definition = definition
        pattern = definition.pattern
        self.expression: Any = None
        if isinstance(pattern, str):
            self.expression = CucumberExpression(pattern, types)
            self.regex = re.compile(self.expression.regexp, re.DOTALL)
            self.captures = len(self.expression.parameter_types)
        else:
            self.regex = pattern
            self.captures = pattern.groups
        source = pattern if isinstance(pattern, str) else pattern.pattern
        self.label = f"{place}: @{definition.kind}({source!r})"
        signature = inspect.signature(definition.function)
        try:
            taken = signature.bind_partial(*range(self.captures)).arguments
        except TypeError:
            problem = f"captures {self.captures} value(s), but its function takes fewer"
            raise BadInput(f"{self.label} {problem}.") from None
        self.further = [
            parameter
            for parameter in signature.parameters.values()
            if parameter.name not in taken
            and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        ]

    def values(self, text: str) -> Sequence[object]:
        if not self.captures:
            return ()
        if self.expression:
            return [argument.value for argument in self.expression.match(text)]
        return match.groups() if (match := self.regex.fullmatch(text)) else ()


@dataclass(frozen=True, slots=True)
class Call:
    step: Step
    matcher: _Matcher
    fixtures: tuple[str, ...]
    attached: dict[str, str]  # "table" or "docstring" -> the parameter that takes it

    def __call__(self, fixtures: dict[str, object]) -> object:
        __tracebackhide__ = True
        step = self.step
        named = {name: fixtures[name] for name in self.fixtures}
        if step.table is not None:
            named[self.attached["table"]] = Table(map(list, step.table))
        if step.docstring is not None:
            named[self.attached["docstring"]] = docstring = DocString(step.docstring)
            docstring.media_type = step.media_type
        return self.matcher.definition.function(*self.matcher.values(step.text), **named)


class StepTable:
    def __init__(self, definitions: Iterable[Definition], shown: Callable[[str], str]) -> None:
        self._types: Any = ParameterTypeRegistry()
        self._matchers: list[_Matcher] = []
        self._matches: dict[str, list[_Matcher]] = {}
        for definition in sorted(definitions, key=lambda definition: definition.kind != "type"):
            place = f"{shown(definition.file)}:{definition.line}"
            try:
                if definition.kind == "type":
                    new = ParameterType(
                        definition.type_name, definition.pattern, object, definition.function, False
                    )
                    self._types.define_parameter_type(new)
                else:
                    self._matchers.append(_Matcher(definition, self._types, place))
            except (CucumberExpressionError, re.error) as error:
                raise BadInput(f"{place}: {error}") from None

    def resolve(self, step: Step, is_fixture: Callable[[str], bool]) -> Call:
        matcher = self._only_match(step)
        further = {
            parameter.name: parameter.default is parameter.empty for parameter in matcher.further
        }
        attached = {}
        for what, names in _NAMES.items():
            if getattr(step, what) is not None:
                receiver = _receiver(further, names, is_fixture)
                if receiver is None:
                    raise Unmatched(
                        f"{matcher.label} would ignore the step's {what}. "
                        f"Give it a parameter called `{what}`."
                    )
                attached[what] = receiver
                del further[receiver]
        fixtures = tuple(name for name, required in further.items() if required)
        for name in fixtures:
            if not is_fixture(name):
                raise Unmatched(
                    f"{matcher.label} takes `{name}`, which is neither a value in the step nor a "
                    "fixture that this feature can see."
                )
        return Call(step, matcher, fixtures, attached)

    def _only_match(self, step: Step) -> _Matcher:
        if (matches := self._matches.get(step.text)) is None:
            matches = [matcher for matcher in self._matchers if matcher.regex.fullmatch(step.text)]
            self._matches[step.text] = matches
        fitting = matches
        if step.kind != "step":
            own_kind = _of_kind(matches, step.kind, "step")
            fitting = own_kind or _of_kind(matches, *_FALLBACKS[step.kind])
        # Stacked decorators of one function and one text are one definition.
        distinct = {
            (matcher.definition.function, matcher.definition.pattern) for matcher in fitting
        }
        if len(distinct) == 1:
            return fitting[0]
        if fitting:
            raise Unmatched("Ambiguous step. It matches:" + _listed(fitting))
        near = " Only @then and @step serve a Then step, unlike:" + _listed(matches)
        raise Unmatched("Undefined step." + (near if matches else ""), self._stub(step))

    def _stub(self, step: Step) -> str:
        generator: Any = CucumberExpressionGenerator(self._types)
        best = generator.generate_expressions(step.text.replace("\\", "\\\\"))[0]
        words = {"int": "number", "float": "amount", "string": "text"}
        names = [
            re.sub(r"^[a-z]+", lambda found: words.get(found[0], found[0]), name)
            for name in best.parameter_names
        ]
        names += [what for what in _NAMES if getattr(step, what) is not None]
        text = best.source.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        return f'@{step.kind}("{text}")\ndef _({", ".join(names)}):\n    raise NotImplementedError'


def _receiver(
    parameters: Collection[str], usual_names: Sequence[str], is_fixture: Callable[[str], bool]
) -> str | None:
    """The parameter for a step's table or docstring: by its name, else the first free one."""
    for name in parameters:
        if name in usual_names:
            return name
    return next((name for name in parameters if not is_fixture(name) and not _reserved(name)), None)


def _of_kind(matchers: list[_Matcher], *kinds: str) -> list[_Matcher]:
    return [matcher for matcher in matchers if matcher.definition.kind in kinds]


def _reserved(name: str) -> bool:
    return any(name in names for names in _NAMES.values())


def _listed(matchers: list[_Matcher]) -> str:
    return "".join(f"\n    {matcher.label}" for matcher in matchers)
