"""The one list that may narrow a selection: what libraries do without leaving a trace.

A call that is listed has no effect but on its arguments and its result, which the gate compares by
value. Whatever is not listed may set its library up, or be kept by it, for every test that uses it.
"""

_PURE = """
    abc argparse array ast asyncio.Event asyncio.Lock asyncio.Queue asyncio.Semaphore
    asyncio.coroutines asyncio.iscoroutinefunction asyncio.locks asyncio.queues base64 binascii
    bisect builtins calendar codecs.decode codecs.encode collections concurrent configparser
    contextlib contextvars copy csv dataclasses datetime decimal difflib dis email enum fnmatch
    fractions functools genericpath getpass glob gzip hashlib heapq hmac html http importlib inspect
    io ipaddress itertools json keyword logging math mimetypes.guess_type numbers operator os
    pathlib pickle pkgutil platform posixpath pprint queue random.Random.() re runpy secrets shlex
    shutil sqlite3 statistics string struct subprocess sys sysconfig tarfile tempfile textwrap
    thread threading time tokenize tomllib traceback types typing typing_extensions unicodedata
    unittest urllib.parse uuid warnings weakref zipfile zlib zoneinfo

    PIL aiofiles annotated_types anyio attr attrs blockbuster cachetools click dotenv fastapi flask
    hypothesis markupsafe msgspec numpy packaging pandas pinfold pydantic pydantic_core
    pydantic_settings pypdf pytest pytest_asyncio scipy starlette structlog.get_logger syrupy trio
    typer vcr yaml.dump yaml.load yaml.safe_dump yaml.safe_load
"""
# Within the above, but with an effect all the same.
_EXCEPT = """
    csv.field_size_limit csv.register_dialect decimal.Context decimal.getcontext
    decimal.setcontext hypothesis._settings.settings.load_profile hypothesis.settings.load_profile
    hypothesis._settings.settings.register_profile hypothesis.settings.register_profile
    hypothesis.strategies.register_type_strategy logging.addLevelName logging.captureWarnings
    logging.setLogRecordFactory logging.setLoggerClass numpy.random.seed numpy.set_printoptions
    numpy.seterr os.umask pandas._config pandas.api.extensions pandas.options pandas.set_option
    sqlite3.register_adapter sqlite3.register_converter sys.addaudithook sys.meta_path
    sys.path_hooks sys.setprofile sys.setswitchinterval sys.settrace time.tzset
"""
# An assignment to a library's own name leaves a trace, unless the gate compares it by value.
_COMPARED = ("os.environ=", "sys.modules=", "sys.path=", "builtins.", "builtins=")
INSTANCE = "()"  # after a class, in a dotted name: an instance or a subclass of the project's

_PURE_PREFIXES = tuple(f"{name}." for name in _PURE.split())
_EXCEPT_PREFIXES = tuple(f"{name}." for name in _EXCEPT.split())


def is_pure(name: str) -> bool:
    """`name` is a package, or a dotted name within one."""
    whole = f"{package_of(name)}.{name.partition('.')[2]}."
    return whole.startswith(_PURE_PREFIXES) and not whole.startswith(_EXCEPT_PREFIXES)


def leaves_a_trace(call: str) -> bool:
    """`call` is a dotted name that is called or, if it ends in `=`, assigned to."""
    if call.endswith("=") and INSTANCE not in call:
        return not call.startswith(_COMPARED)
    return not is_pure(call.removesuffix("="))


def package_of(name: str) -> str:
    """The library of a dotted name. `_pytest` and `_decimal` are parts of their public twins."""
    package = name.partition(".")[0].strip("_=")
    return "os" if package in ("posix", "nt") else package
