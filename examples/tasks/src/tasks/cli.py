"""The command line, and the envelope that `--json` prints."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any, NoReturn

from tasks import file_hub, skills, workflow
from tasks.errors import TasksError
from tasks.hub import Hub

SCHEMA = "tasks.cli.v1"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise TasksError("usage", message)


def _parser() -> _Parser:
    parser = _Parser(prog="tasks", description="Keep tasks, and move them through a workflow.")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add = parser.add_subparsers(dest="command", required=True, metavar="COMMAND").add_parser
    add("setup", help="create the hub in this folder")
    add("doctor", help="check the hub")
    add("add", help="add a task").add_argument("title")
    add("list", help="list tasks").add_argument("--state", choices=workflow.NEXT)
    add("show", help="show a task, or the current one").add_argument("id", type=int, nargs="?")
    add("start", help="begin a session on a task").add_argument("id", type=int)
    add("remove", help="remove a task").add_argument("id", type=int)
    move = add("move", help="move a task, or the current one")
    move.add_argument("state", choices=workflow.NEXT, metavar="STATE")
    move.add_argument("id", type=int, nargs="?")
    skill = add("skill", help="commands that work on the current task")
    add = skill.add_subparsers(dest="action", required=True).add_parser
    register = add("register", help="register a skill")
    register.add_argument("name")
    register.add_argument("words", nargs=argparse.REMAINDER)
    add("run", help="run a skill").add_argument("name")
    return parser


def _call(args: argparse.Namespace) -> Any:
    root = file_hub.find_root(Path.cwd())
    hub: Hub = file_hub.FileHub(root)
    match args.command:
        case "setup":
            return {"created": file_hub.set_up(root), "hub": str(root / file_hub.FILE)}
        case "doctor":
            if lost := [task.id for task in hub.tasks() if task.state not in workflow.NEXT]:
                raise TasksError("unhealthy", f"These tasks are in an unknown state: {lost}.")
            return {"hub": str(root / file_hub.FILE), "tasks": len(hub.tasks())}
        case "add":
            return hub.add(args.title)._asdict()
        case "list":
            return [task._asdict() for task in hub.tasks(args.state)]
        case "show":
            return (workflow.current(hub) if args.id is None else hub.get(args.id))._asdict()
        case "start" | "move":
            return workflow.move(hub, getattr(args, "state", "active"), args.id)._asdict()
        case "remove":
            hub.remove(args.id)
            return {"removed": args.id}
    if args.action == "run":
        return {"output": skills.run(hub, args.name, root)}
    if not args.words:
        raise TasksError("usage", "Give the skill's command after its name.")
    hub.register_skill(args.name, args.words)
    return {"registered": args.name}


def main() -> None:
    as_json = sys.argv[1:2] == ["--json"]
    try:
        data = _call(_parser().parse_args())
    except TasksError as error:
        body = {"code": error.code, "exit_code": error.exit_code, "message": str(error)}
        envelope = json.dumps({"schema": SCHEMA, "ok": False, "error": body})
        print(envelope if as_json else f"tasks: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    if as_json:
        print(json.dumps({"schema": SCHEMA, "ok": True, "data": data}))
        return
    for row in data if isinstance(data, list) else [data]:
        print("  ".join(f"{key}: {value}" for key, value in row.items()))
