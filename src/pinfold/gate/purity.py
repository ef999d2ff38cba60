"""The one list that may narrow a selection: what libraries do without leaving a trace.

A call that is listed has no effect but on its arguments and its result, which the gate compares by
value. Whatever is not listed may set its library up, or be kept by it, for every test that uses it.
"""

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind

_PURE = """
    abc argparse array ast asyncio.Event asyncio.Lock asyncio.Queue asyncio.Semaphore
    asyncio.coroutines asyncio.iscoroutinefunction asyncio.locks asyncio.queues base64 binascii
    bisect builtins calendar codecs.decode codecs.encode collections concurrent configparser
    contextlib contextvars copy csv dataclasses datetime decimal difflib dis email enum fnmatch
    fractions functools genericpath getpass glob gzip hashlib heapq hmac html http importlib inspect
    io ipaddress itertools json keyword logging math mimetypes.guess_type numbers operator os
    pathlib pickle pkgutil platform posixpath pprint queue random re runpy secrets shlex
    shutil sqlite3 statistics string struct subprocess sys sysconfig tarfile tempfile textwrap
    thread threading time tokenize tomllib traceback types typing typing_extensions unicodedata
    unittest urllib.parse uuid warnings weakref zipfile zlib zoneinfo

    PIL aiofiles annotated_types anyio attr attrs blockbuster cachetools click dotenv fastapi flask
    hypothesis markupsafe msgspec numpy packaging pandas pinfold pydantic pydantic_core
    pydantic_settings pypdf pytest pytest_asyncio scipy starlette structlog.get_logger syrupy trio
    typer vcr yaml.dump yaml.load yaml.safe_dump yaml.safe_load

    django.conf.urls django.contrib.admin.action django.contrib.admin.decorators.action
    django.contrib.admin.decorators.display django.contrib.admin.display
    django.contrib.admin.filters django.contrib.admin.options django.contrib.admin.sites.AdminSite
    django.contrib.auth.admin django.contrib.auth.decorators django.contrib.auth.forms
    django.contrib.auth.get_user_model django.contrib.auth.mixins django.contrib.auth.views
    django.contrib.staticfiles django.contrib.syndication django.core.exceptions django.core.files
    django.core.management.base django.core.paginator django.core.validators
    django.db.models.utils.AltersData django.db.transaction.atomic
    django.forms django.http django.shortcuts django.template.Library
    django.template.defaultfilters.stringfilter django.template.library.Library
    django.test.client django.test.testcases django.test.utils.modify_settings
    django.test.utils.override_settings django.test.utils.tag django.urls.base.reverse
    django.urls.base.reverse_lazy django.urls.conf django.urls.resolvers django.utils.decorators
    django.utils.functional django.utils.html django.utils.safestring django.utils.text
    django.utils.timezone.now django.utils.translation.gettext django.utils.translation.gettext_lazy
    django.views

    rest_framework.authentication rest_framework.decorators rest_framework.exceptions
    rest_framework.fields rest_framework.filters rest_framework.generics rest_framework.mixins
    rest_framework.pagination rest_framework.permissions rest_framework.relations
    rest_framework.response rest_framework.routers rest_framework.serializers rest_framework.test
    rest_framework.urlpatterns rest_framework.validators rest_framework.views
    rest_framework.viewsets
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
    random.seed random.setstate django.test.utils.modify_settings.enable
    django.test.utils.override_settings.enable
"""
# These file their arguments in one table, which only the code that has the table's name can read.
_FILING = dict.fromkeys(
    (
        *("django.contrib.admin.register", "django.contrib.admin.decorators.register"),
        *("django.contrib.admin.site.register", "django.contrib.admin.site.unregister"),
        "django.contrib.admin.options.BaseModelAdmin",
    ),
    model.ADMIN_SITES,
)
# However pure a library is, these alter a table that it has among its own names.
_ALTERING = frozenset(
    ("add", "append", "clear", "extend", "insert", "pop", "register", "remove", "update")
)
# An assignment to a library's own name leaves a trace, unless the gate compares it by value.
_COMPARED = tuple(
    name + after for name in ("os.environ", "sys.modules", "sys.path", "builtins") for after in "=."
)
INSTANCE = "()"  # after a class, in a dotted name: an instance or a subclass of the project's

_PURE_PREFIXES = tuple(f"{name}." for name in _PURE.split())
_EXCEPT_PREFIXES = tuple(f"{name}." for name in _EXCEPT.split())


def is_pure(name: str) -> bool:
    """`name` is a package, or a dotted name within one."""
    whole = f"{package_of(name)}.{name.partition('.')[2]}."
    return whole.startswith(_PURE_PREFIXES) and not whole.startswith(_EXCEPT_PREFIXES)


def trace_of(call: str) -> Cell | None:
    """The cell of all who can notice that `call` was made, if any can but through its result.

    `call` is a dotted name that is called or, if it ends in `=`, assigned to. It may also be such a
    cell already.
    """
    if call.startswith(Kind.NAME):
        return call
    if call in _FILING:
        return model.asking_for(_FILING[call])
    *owner, last = call.split(".")
    alters = call.endswith("=") or (len(owner) > 1 and last in _ALTERING)
    if alters and INSTANCE not in call:
        is_pure_call = call.startswith(_COMPARED)
    else:
        is_pure_call = is_pure(call.removesuffix("="))
    return None if is_pure_call else Kind.LIBRARY.of(package_of(call))


def package_of(name: str) -> str:
    """The library of a dotted name. `_pytest` and `_decimal` are parts of their public twins."""
    package = name.partition(".")[0].strip("_=")
    return "os" if package in ("posix", "nt") else package
