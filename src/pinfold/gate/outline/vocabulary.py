"""What Python's own containers and functions do to their arguments."""

# Methods that store what they are given, if their receiver is a cache of somebody's own making.
STORING = ("put", "store", "save", "remember", "cache", "memo", "set_", "register", "fill", "load")
REMOVERS = frozenset(("pop", "popleft", "popitem", "remove", "discard", "clear", "__delitem__"))
MUTATORS = frozenset(
    (
        *("append", "appendleft", "extend", "extendleft", "insert", "add", "update", "setdefault"),
        *("sort", "reverse", "set", *REMOVERS),
        *("__setitem__", "move_to_end", "difference_update"),
    )
)
# Hand out something that lives inside their receiver.
ACCESSORS = frozenset(("get", "setdefault", "values", "items", "__getitem__"))
READERS = frozenset(
    (
        *("get", "keys", "values", "items", "copy", "index", "count", "union", "intersection"),
        *("difference", "issubset", "issuperset", "isdisjoint", "format", "join", "split", "strip"),
        *("startswith", "endswith", "lower", "upper", "replace", "encode", "decode", "match"),
        *("search", "fullmatch", "findall", "finditer", "sub", "read_text", "read_bytes", "exists"),
        *("resolve", "with_name", "joinpath", "glob", "rglob", "iterdir", "model_dump", "open"),
        *("debug", "info", "warning", "error", "exception", "critical", "isEnabledFor", "getChild"),
    )
)
# Used on one path, these make a cache on disk.
FILE_CHECKS = frozenset(("exists", "is_file", "isfile"))
FILE_WRITERS = frozenset(("write_text", "write_bytes", "open", "dump", "save", "to_parquet"))
# Only look at their arguments.
LOOKERS = frozenset(
    (
        *("len", "dict", "list", "set", "frozenset", "tuple", "sorted", "reversed", "enumerate"),
        *("zip", "min", "max", "sum", "any", "all", "str", "repr", "print", "isinstance", "bool"),
        *("issubclass", "hasattr", "iter", "map", "filter", "type", "id", "deepcopy", "copy"),
        *READERS,
    )
)
# Make values that later code cannot change.
FROZEN_MAKERS = frozenset(
    (
        *("compile", "frozenset", "tuple", "str", "int", "float", "bool", "bytes", "object", "len"),
        *("TypeVar", "ParamSpec", "NewType", "namedtuple", "getLogger", "Path", "Decimal", "range"),
        *("timedelta", "MappingProxyType", "getenv", "intern", "join", "format", "resolve"),
        *("importorskip", "skipif", "parametrize", "dirname", "abspath", "escape"),
    )
)
# Show all of an object's attributes.
INSPECTORS = frozenset(
    ("dir", "vars", "getmembers", "getmembers_static", "create_autospec", "classify_class_attrs")
)
