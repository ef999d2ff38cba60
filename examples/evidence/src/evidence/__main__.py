"""The HTTP API: `python -m evidence PORT`. It has no login, so it listens on loopback only."""

import json
import os
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openai

from evidence import workflow
from evidence.model import NAME, PROMPTS, Model
from evidence.registry import Registry
from evidence.store import Store

store = Store(os.environ["DATABASE_URL"])
registry = Registry(os.environ["REGISTRY_URL"])
reviewers = os.environ.get("REVIEWERS", "").split()
client = openai.OpenAI()


def start(id: int) -> None:
    arguments = (id, store, registry, Model(client))
    threading.Thread(target=workflow.answer, args=arguments, daemon=True).start()


def respond(method: str, path: str, body: object) -> tuple[int, object]:
    found = re.fullmatch(r"/questions/(\d{1,15})(/\w+)?", path)
    row = store.get(int(found[1])) if found else None
    match method, (found[2] or "/") if row else path, body:
        case "GET", "/about", _:
            return 200, {"model": NAME, "prompts": list(PROMPTS)}
        case "POST", "/questions", {"text": str(text), "doi": str(doi)}:
            start(id := store.add(text, doi))
            return 202, {"id": id}
        case "GET", "/", _ if row:
            return 200, workflow.view(row)
        case "GET", "/summary", _ if row:
            return 200, {"text": workflow.summary(row)}
        case "POST", "/approval", {"reviewer": str(reviewer)} if row:
            if objections := workflow.approval_objections(row, reviewer, reviewers):
                return 403 if objections == ["reviewer"] else 409, {"objections": objections}
            store.save(row["id"], approved_by=reviewer)
            return 200, {"objections": []}
    return 404 if method == "GET" else 400, {"error": f"Cannot {method} {path} like that."}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        try:
            length = min(max(int(self.headers.get("content-length", 0)), 0), 2**20)
            body = json.loads(self.rfile.read(length))
        except ValueError:
            body = None
        status, answer = respond(self.command, self.path, body)
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET


with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler) as server:
    for unfinished in store.unfinished():
        start(unfinished)
    server.serve_forever()
