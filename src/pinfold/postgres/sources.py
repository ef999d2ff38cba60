"""Find where a server can come from: a URL, installed binaries, or a container engine."""

import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator
from glob import glob
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from pinfold.core.errors import BadInput, Missing, PinfoldError, missing_extra
from pinfold.core.settings import StrPath, find_settings

URL_VARIABLE = "PINFOLD_POSTGRES_URL"
DEFAULT_IMAGE = "docker.io/library/postgres:17"

USUAL_PLACES = (
    "$CONDA_PREFIX/bin",
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/usr/libexec/postgresql*",
    "/usr/local/pgsql/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
    "/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
    "/Applications/Postgres.app/Contents/Versions/*/bin",
    "/opt/conda/bin",
    "~/mini*3/bin",
    "~/anaconda3/bin",
    "~/micromamba/bin",
)

_INSTALL = {
    "apt-get": "sudo apt-get install postgresql",
    "dnf": "sudo dnf install postgresql-server",
    "apk": "sudo apk add postgresql",
    "pacman": "sudo pacman -S postgresql",
    "conda": "conda install -c conda-forge postgresql",
}


class Source(NamedTuple):
    kind: Literal["url", "binaries", "container"]
    place: str  # the variable's name, the folder of the binaries, or the engine's program
    image: str = ""


class Availability(NamedTuple):
    """`detail` says where the server would come from or, if not `ok`, how to get one."""

    ok: bool
    detail: str

    def __bool__(self) -> bool:
        return self.ok


def availability(start: StrPath = ".") -> Availability:
    """Whether the project at `start` can have a server. Starts none and connects to none."""
    try:
        source = find_source(start)
    except PinfoldError as error:
        return Availability(False, str(error))
    details = {
        "url": f"the server that {source.place} names",
        "binaries": f"the binaries in {source.place}",
        "container": f"the image {source.image}, run by {source.place}",
    }
    return Availability(True, details[source.kind])


def find_source(start: StrPath) -> Source:
    if not find_spec("psycopg"):
        raise missing_extra("PostgreSQL", "psycopg[binary]", "postgres")
    if os.name != "posix":
        raise Missing("pinfold's PostgreSQL needs Linux or macOS. On Windows, use WSL.")
    image = _chosen_image(start)
    if os.environ.get(URL_VARIABLE):
        return Source("url", URL_VARIABLE)
    notes = []
    installs = () if image else _binaries()  # a chosen image takes their place
    for folder in installs:
        if os.geteuid() != 0 or _open_to_all(folder):
            return Source("binaries", str(folder))
        notes.append(f"PostgreSQL refuses to run as root, and no other account can reach {folder}.")
    for engine in filter(None, map(shutil.which, ("docker", "podman"))):
        if _answers(engine):
            return Source("container", os.path.abspath(engine), image or DEFAULT_IMAGE)
        notes.append(f"{engine} is installed, but its engine does not answer.")
    remedy = f"Start Docker or Podman for {image}" if image else f"Run `{_install_command()}`"
    message = f"No PostgreSQL server can be had. {remedy}, or name a server in {URL_VARIABLE}."
    raise Missing(" ".join([message, *dict.fromkeys(notes)]), code="missing_postgres")


def _open_to_all(folder: Path) -> bool:
    return all(ancestor.stat().st_mode & stat.S_IXOTH for ancestor in (folder, *folder.parents))


def _chosen_image(start: StrPath) -> str:
    if "postgres" not in find_settings(start)[1]:
        return ""
    import msgspec

    from pinfold.core.settings import section

    class Settings(msgspec.Struct, forbid_unknown_fields=True):
        image: str = ""

    image = (section(start, "postgres", Settings) or Settings()).image
    if image and not re.fullmatch(r"\w[\w./:@-]*", image):
        raise BadInput(f"tool.pinfold.postgres.image: {image!r} is not the name of an image.")
    return image


def _binaries() -> Iterator[Path]:
    """Folders that hold a server: PATH first, then the usual places, newest version first."""

    def folders() -> Iterator[str]:
        yield from os.get_exec_path()
        for place in USUAL_PLACES:
            found = glob(os.path.expanduser(os.path.expandvars(place)))
            yield from sorted(found, key=lambda path: [-int(n) for n in re.findall(r"\d+", path)])

    for folder in folders():
        # A client-only install, such as Homebrew's libpq, has initdb and no postgres.
        if initdb := shutil.which("initdb", path=folder):
            real = Path(initdb).resolve().parent
            if os.access(real / "postgres", os.X_OK):
                yield real


def _answers(engine: str) -> bool:
    from pinfold.core import processes

    try:
        return processes.run([engine, "version"], cwd="/", timeout=20, grace=0).ok
    except OSError:
        return False


def _install_command() -> str:
    if sys.platform == "darwin":
        return "brew install postgresql@17"
    return _INSTALL[next(filter(shutil.which, _INSTALL), "apt-get")]


def named_server() -> dict[str, str]:
    """The connection parameters in the URL variable. No error repeats it: it holds a password."""
    import psycopg

    url = re.sub(r"^(postgres(?:ql)?)\+\w+:", r"\1:", os.environ[URL_VARIABLE].strip())
    try:
        return {key: str(value) for key, value in psycopg.conninfo.conninfo_to_dict(url).items()}
    except psycopg.Error:
        pass
    raise BadInput(f"{URL_VARIABLE} is not a URL like postgresql://user:password@host:5432/name.")
