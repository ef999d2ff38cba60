"""Answers the commands that pinfold gives Docker, with a real local server as the container."""

import json
import os
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import psycopg

from pinfold.postgres import launch, sources

STATE = Path(os.environ["STAND_IN_STATE"])
verb, *arguments = sys.argv[1:]
with (STATE / "calls").open("a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)

if verb == "run":
    if "no-such-image" in arguments:
        sys.exit("manifest unknown")
    if os.fork() == 0:
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        folder = Path(tempfile.mkdtemp(dir="/tmp"))
        source = sources.Source("binaries", os.environ["STAND_IN_BINARIES"])
        try:
            with launch.from_binaries(source, folder, os.environ["POSTGRES_PASSWORD"]) as port:
                with psycopg.connect(
                    **launch.own_server(port, os.environ["POSTGRES_PASSWORD"])
                ) as admin:
                    # Like an image, it has a locale of its own.
                    admin.execute(
                        "update pg_database set datcollate = 'C', datctype = 'C'"
                        " where datname = 'template0'"
                    )
                (STATE / "draft").write_text(f"{os.getpid()} {port}")
                (STATE / "draft").rename(STATE / "container")
                time.sleep(300)
        finally:
            shutil.rmtree(folder)
            (STATE / "container").unlink()
    while not (STATE / "container").exists():
        time.sleep(0.01)
elif verb == "inspect":
    print("true")
elif verb == "port":
    print("127.0.0.1:" + (STATE / "container").read_text().split()[1])
elif verb == "rm":
    os.kill(int((STATE / "container").read_text().split()[0]), signal.SIGTERM)
    while (STATE / "container").exists():
        time.sleep(0.01)
elif verb != "version":
    sys.exit(f"unknown command: {verb}")
