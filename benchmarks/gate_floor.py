"""A pytest plugin for the floor: plain pytest, told which tests entered a function.

FLOOR_RECORD=FILE writes those tests for every function. FLOOR_TESTS=FILE runs only the listed ones.
It shares no code with the gate, so that it can serve as a yardstick.
"""

import json
import os
import sys
import threading
from pathlib import Path, PurePosixPath

import pytest


def pytest_configure(config):
    if path := os.environ.get("FLOOR_RECORD"):
        config.pluginmanager.register(Recorder(config.rootpath, path))
    elif path := os.environ.get("FLOOR_TESTS"):
        config.pluginmanager.register(Selector(config.rootpath, path))


class Recorder:
    def __init__(self, root, path):
        self.root, self.path = f"{root}/", path
        self.tests, self.functions = [], {}
        if hasattr(sys, "monitoring"):
            sys.monitoring.use_tool_id(4, "floor")
            sys.monitoring.register_callback(4, sys.monitoring.events.PY_START, self.started)
            sys.monitoring.set_events(4, sys.monitoring.events.PY_START)
        else:
            threading.setprofile(self.profiled)
            sys.setprofile(self.profiled)

    def started(self, code, offset):
        self.note(code)
        return sys.monitoring.DISABLE

    def profiled(self, frame, event, argument):
        if event == "call":
            self.note(frame.f_code)

    def note(self, code):
        if self.tests and code.co_filename.startswith(self.root):
            name = f"{code.co_filename[len(self.root) :]}:{code.co_qualname}"
            self.functions.setdefault(name, set()).add(len(self.tests) - 1)

    def pytest_runtest_logstart(self, nodeid):
        self.tests.append(nodeid)
        if hasattr(sys, "monitoring"):
            sys.monitoring.restart_events()

    def pytest_sessionfinish(self):
        functions = {name: sorted(tests) for name, tests in self.functions.copy().items()}
        Path(self.path).write_text(json.dumps({"tests": self.tests, "functions": functions}))


class Selector:
    def __init__(self, root, path):
        self.tests = set(json.loads(Path(path).read_text()))
        files = {PurePosixPath(test.partition("::")[0]) for test in self.tests}
        self.paths = {root / one for file in files for one in (file, *file.parents)}

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path):
        return None if collection_path in self.paths else True

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if item.nodeid in self.tests]
