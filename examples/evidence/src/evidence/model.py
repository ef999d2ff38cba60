"""The three calls to the model. Each prompt names its version."""

import json
import os
from dataclasses import asdict, dataclass
from typing import TypeVar

import openai
from pydantic import TypeAdapter, ValidationError

from evidence.records import Claim, Plan, Source, Verdict

T = TypeVar("T")
NAME = os.environ.get("EVIDENCE_MODEL", "gpt-4.1-mini")
PROMPTS = {
    "plan@v1": 'Say what the question asks about, as JSON: {"endpoint": ..., "species": ...}.',
    "extract@v1": (
        'List what the source says about the endpoint, as JSON: {"claims": [{"doi", "quote" (one '
        'sentence, verbatim), "start" (its offset), "endpoint", "species", "negated", "kind" '
        '("finding" or "hypothesis")}]}.'
    ),
    "verify@v1": (
        "Does the quote show that the answer to the question is yes? Reply as JSON: "
        '{"verdict": "supported", "refuted" or "insufficient"}.'
    ),
}


class ModelError(Exception):
    pass


@dataclass
class _Extraction:
    claims: list[Claim]


@dataclass
class _Judgement:
    verdict: Verdict


class Model:
    """One for each question, so that `tokens` counts that question's calls."""

    def __init__(self, client: openai.OpenAI) -> None:
        self._client = client.with_options(max_retries=0, timeout=60)
        self.tokens = {"input": 0, "output": 0}

    def plan(self, question: str, doi: str) -> Plan:
        return self._ask("plan@v1", Plan, question=question, doi=doi)

    def extract(self, plan: Plan, source: Source) -> list[Claim]:
        given = {"doi": source.doi, "text": source.text, **asdict(plan)}
        return self._ask("extract@v1", _Extraction, **given).claims

    def verify(self, question: str, doi: str, quote: str) -> Verdict:
        return self._ask("verify@v1", _Judgement, question=question, doi=doi, quote=quote).verdict

    def _ask(self, version: str, shape: type[T], **given: str) -> T:
        """A bad reply gets one more try, and is then an error. It never becomes a default."""
        problem = ""
        for _ in range(2):
            try:
                completion = self._client.chat.completions.create(
                    model=NAME,
                    response_format={"type": "json_object"},
                    messages=[
                        {"role": "system", "content": f"{PROMPTS[version]} ({version})"},
                        {"role": "user", "content": json.dumps(given)},
                    ],
                )
                if completion.usage:
                    self.tokens["input"] += completion.usage.prompt_tokens
                    self.tokens["output"] += completion.usage.completion_tokens
                choice = completion.choices[0]
                if choice.finish_reason == "stop":
                    return TypeAdapter(shape).validate_json(choice.message.content or "")
                problem = f"the reply ended with {choice.finish_reason}"
            except (openai.APIError, ValidationError) as error:
                problem = type(error).__name__
        raise ModelError(f"{version}: {problem}")
