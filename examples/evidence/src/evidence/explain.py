"""Answer a question from an abstract, in plain words. Two prompts are on trial."""

import openai

from evidence.model import NAME

PROMPTS = {
    "explain@v1": "Answer the question.",
    "explain@v2": (
        "Answer the question in one sentence, using only the abstract. If the abstract does not "
        "settle the question, say that it is not known."
    ),
}


def explain(client: openai.OpenAI, version: str, question: str, abstract: str) -> str:
    completion = client.chat.completions.create(
        model=NAME,
        temperature=0,
        max_tokens=80,
        extra_headers={"X-Pinfold-Prompt": version},
        messages=[
            {"role": "system", "content": PROMPTS[version]},
            {"role": "user", "content": f"Abstract: {abstract}\n\nQuestion: {question}"},
        ],
    )
    return completion.choices[0].message.content or ""
