"""What the gate takes on trust about libraries. A call that is not listed may have effects."""


def _names(text: str) -> tuple[str, ...]:
    return tuple(f"{name}." for name in text.split())


# Calls whose only result is their value.
_PURE = _names("""
    asyncio.iscoroutinefunction asyncio.Event asyncio.Lock asyncio.Queue asyncio.Semaphore ast
    difflib email.utils hmac mimetypes.guess_type pickle.dumps pprint.pformat zlib
    builtins abc array base64 binascii bisect calendar codecs.decode codecs.encode collections
    contextlib contextvars copy dataclasses datetime decimal enum fnmatch fractions functools
    glob hashlib heapq html http importlib.metadata importlib.resources importlib.util
    inspect io ipaddress itertools json keyword logging.getLogger logging.Formatter math numbers
    operator os.environ.get os.getenv os.getcwd os.listdir os.path os.fspath os.cpu_count pathlib
    platform queue random.Random re secrets shlex shutil.which statistics string struct
    sys.intern sys._getframe sys.platform sys.version sysconfig textwrap threading.Lock
    threading.RLock threading.Event threading.local time.time time.monotonic tomllib types typing
    typing_extensions unicodedata unittest.skip unittest.skipIf unittest.skipUnless
    unittest.expectedFailure unittest.mock urllib.parse uuid warnings.deprecated warnings.warn
    weakref zoneinfo annotated_types attr attrs cachetools click fastapi flask hypothesis.given
    hypothesis.example hypothesis.strategies markupsafe msgspec numpy packaging pydantic
    pydantic_settings pytest.fixture pytest.mark pytest.param pytest.approx pytest.hookimpl
    pytest_asyncio.fixture starlette structlog.get_logger typer yaml.safe_load
""")
_EXCEPTIONS = _names("""
    builtins.exec builtins.eval builtins.__import__ decimal.setcontext decimal.getcontext
    numpy.random numpy.seterr numpy.set_printoptions
""")
# Decorators that neither call what they are given nor look at its annotations.
_INERT = _names("""
    builtins.property builtins.staticmethod builtins.classmethod abc.abstractmethod
    functools.wraps functools.cache functools.lru_cache functools.cached_property
    contextlib.contextmanager contextlib.asynccontextmanager typing.overload typing.final
    typing.override typing_extensions.override pytest.fixture pytest.mark pytest.param
    pytest_asyncio.fixture unittest.skip unittest.skipIf unittest.skipUnless unittest.mock.patch
""")
# Bases that look at no method of a subclass but the dunders.
_PLAIN_BASES = _names("builtins.object builtins.Exception abc.ABC typing.Generic")
# Bases that enter each subclass in a registry of the library's own.
_REGISTRIES = _names("sqlalchemy sqlmodel django.db peewee tortoise mongoengine")

# Libraries whose C code opens files, unseen by the audit hook.
NATIVE_READERS = _names("""
    ssl ctypes cffi dbm lxml cv2 h5py tables netCDF4 pyarrow polars duckdb lmdb rocksdb fitz pymupdf
    soundfile av rasterio fiona pyogrio osgeo torch onnxruntime tokenizers sentencepiece faiss
    xgboost lightgbm safetensors apsw pygit2 magic
""")
# Clients that connect from C, also unseen.
NATIVE_CLIENTS = _names("psycopg psycopg2 MySQLdb pyodbc oracledb grpc confluent_kafka zmq pycurl")

# Methods that libraries look for on whatever they are handed.
PROTOCOLS = frozenset(
    """
    read readline readinto write writelines flush close aclose fileno seek tell isatty keys items
    values get send throw copy sort model_dump dict json to_dict tolist isoformat render run
    readable writable seekable getvalue recv sendall filter format emit handle find_spec encode
    decode fit predict transform invoke ainvoke stream astream validate to_json _asdict
    """.split()  # noqa: SIM905
)


def is_pure(name: str) -> bool:
    return f"{name}.".startswith(_PURE) and not f"{name}.".startswith(_EXCEPTIONS)


def is_inert(name: str) -> bool:
    return f"{name}.".startswith(_INERT)


def is_plain_base(name: str) -> bool:
    return f"{name}.".startswith(_PLAIN_BASES)


def is_registry(name: str) -> bool:
    return f"{name}.".startswith(_REGISTRIES)
