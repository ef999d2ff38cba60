"""Edits to web applications. Each runs exactly the stated tests, and breaks the stated ones.

With the adapters off the gate may run more, but must still fail the same tests.
"""

import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

SITE = Path(__file__).parents[2] / "examples/site"


class Edit(NamedTuple):
    path: str
    old: str | None  # None for a new file
    new: str
    breaks: str
    spares: str = "api_is_read_only word_count"


VIEWS, URLS, TEMPLATES = "notes/views.py", "notes/urls.py", "notes/templates/notes"
ABOUT = '    path("about/"'
DJANGO = {
    "template": Edit(
        f"{TEMPLATES}/about.html", "Write", "Talk", "about", "api_is_read_only writing"
    ),
    "included template": Edit(f"{TEMPLATES}/row.html", "(", "[", "list_counts_words", "about"),
    "extended template": Edit(f"{TEMPLATES}/base.html", "Notes", "Memos", "empty_list"),
    "shadowing template": Edit("templates/notes/about.html", None, "Gone", "about"),
    "filter": Edit(
        "notes/templatetags/wording.py",
        "@register.filter",
        '@register.filter(name="word")',
        "list_counts_words",
        "about api_is_read_only",
    ),
    "route added": Edit(URLS, ABOUT, f'    path("help/", views.about),\n{ABOUT}', "unknown_page"),
    "route shadows": Edit(
        URLS,
        ABOUT,
        f'    path("<slug>/", views.NewNote.as_view()),\n{ABOUT}',
        "about unknown_page",
        "",
    ),
    "route moved": Edit(URLS, '"about/"', '"info/"', "about", "api_is_read_only writing"),
    "route renamed": Edit(URLS, 'name="new"', 'name="add"', "writing_needs_a_login", "about"),
    "router": Edit(URLS, '"notes"', '"memos"', "api_list api_is_read_only", "about writing"),
    "mixin": Edit(
        VIEWS, "(LoginRequiredMixin, ", "(", "writing_needs_a_login", "about api_is_read_only"
    ),
    "form": Edit(
        "notes/forms.py", "min_length=3", "min_length=5", "writing", "about api_is_read_only"
    ),
    "serializer": Edit(
        "notes/api.py", '("id", "title")', '("title",)', "api_list", "about writing"
    ),
    "setting": Edit("config/settings.py", "help@", "desk@", "about", "api_is_read_only writing"),
    "start-up setting": Edit(
        "config/settings.py",
        '"APP_DIRS": True',
        '"APP_DIRS": False',
        "about admin_lists_titles empty_list list_counts_words",
        "",
    ),
    "method added": Edit(
        "notes/models.py", "    def word", "    def shout(self): pass\n\n    def word", "", "about"
    ),
    "method renamed": Edit(
        "notes/models.py", "def word_count", "def words", "word_count list_counts_words", ""
    ),
    "admin column": Edit("notes/admin.py", '"title"', '"text"', "admin_lists_titles", "about"),
    "ordering": Edit("notes/models.py", '("title",)', '("-title",)', "notes_are_sorted", ""),
    "static file": Edit("notes/static/notes/site.css", "margin", "top", "stylesheet", "about"),
}

# The first test of each application makes a request, and so imports whatever is imported late.
FASTAPI_FILES = {
    "items.py": """
        from fastapi import APIRouter, Depends
        from pydantic import BaseModel
        router = APIRouter()
        class Item(BaseModel):
            size: int = 1
        def page(limit: int = 10): return limit
        @router.get("/{number}")
        def show(number: int): return number
        @router.post("/")
        def add(item: Item): return item
        @router.get("/")
        def listing(limit: int = Depends(page)): return limit
    """,
    "main.py": """
        from fastapi import FastAPI
        import items
        app = FastAPI()
        app.include_router(items.router, prefix="/items")
        @app.get("/users/me")
        def me(): return "me"
        @app.get("/users/{name}")
        def user(name: str): return name.upper()
    """,
    "test_it.py": """
        import pytest
        from fastapi.testclient import TestClient
        from main import app
        @pytest.fixture(scope="session")
        def client(): return TestClient(app)
        def test_first(client): assert client.get("/users/x").json() == "X"
        def test_me(client): assert client.get("/users/me").json() == "me"
        def test_add(client): assert client.post("/items/", json={}).json() == {"size": 1}
        def test_limit(client): assert client.get("/items/").json() == 10
        def test_unknown(client): assert client.get("/help").status_code == 404
        def test_reverse(): assert app.url_path_for("me") == "/users/me"
        def test_schema(client): assert len(client.get("/openapi.json").json()["paths"]) == 4
    """,
}
ME = '@app.get("/users/me")\ndef me(): return "me"\n'
USER = '@app.get("/users/{name}")\ndef user(name: str): return name.upper()\n'
FASTAPI = {
    "model": Edit("items.py", "size: int = 1", "size: int = 2", "add", "me unknown reverse"),
    "dependency": Edit("items.py", "int = 10", "int = 20", "limit", "me unknown"),
    "route added": Edit("main.py", ME, f'@app.get("/help")\n{ME}', "unknown schema", "add limit"),
    "routes swapped": Edit("main.py", ME + USER, USER + ME, "me", "add unknown"),
    "route renamed": Edit("main.py", "def me(", "def mine(", "reverse", "add unknown"),
    "prefix": Edit("main.py", '"/items"', '"/things"', "add limit", "me unknown"),
}

FLASK_FILES = {
    "shop.py": """
        from flask import Blueprint, render_template, url_for
        pages = Blueprint("shop", __name__)
        @pages.route("/")
        def index(): return render_template("index.html")
        @pages.route("/cart")
        def cart(): return render_template("cart.html")
        @pages.route("/link")
        def link(): return url_for(".cart")
    """,
    "templates/index.html": "{% from 'macros.html' import price %}{{ price(2) }}",
    "templates/macros.html": (
        "{% from 'money.html' import unit %}{% macro price(n) %}{{ n }} {{ unit }}{% endmacro %}"
    ),
    "templates/money.html": "{% set unit = 'EUR' %}",
    "templates/cart.html": "empty",
    "main.py": """
        from flask import Flask
        import shop
        def create_app():
            app = Flask(__name__)
            app.register_blueprint(shop.pages, url_prefix="/shop")
            app.add_url_rule("/ping", "ping", lambda: "pong")
            return app
        app = create_app()
    """,
    "test_it.py": """
        import pytest
        import main
        @pytest.fixture
        def client(): return main.create_app().test_client()
        def test_first(client): assert client.get("/ping").text == "pong"
        def test_ping(client): assert client.get("/ping").text == "pong"
        def test_warm(): assert main.app.test_client().get("/shop/").status_code == 200
        def test_price(): assert main.app.test_client().get("/shop/").text == "2 EUR"
        def test_cart(client): assert client.get("/shop/cart").text == "empty"
        def test_link(client): assert client.get("/shop/link").text == "/shop/cart"
        def test_unknown(client): assert client.get("/shop/help").status_code == 404
    """,
}
CART = '@pages.route("/cart")'
FLASK = {
    "template": Edit("templates/cart.html", "empty", "full", "cart", "ping"),
    "imported template": Edit("templates/money.html", "EUR", "USD", "price", "cart ping"),
    "route added": Edit("shop.py", CART, f'@pages.route("/help")\n{CART}', "unknown", "ping"),
    "route moved": Edit("shop.py", '"/cart"', '"/basket"', "cart link", "ping"),
    "methods": Edit("shop.py", '"/cart"', '"/cart", methods=["POST"]', "cart", "ping"),
}


def names(tests):
    return {test.rpartition("::test_")[2] for test in tests}


def judge(project, edit, *, is_narrow):
    """Starts from the project's record, and leaves record and tree as they were."""
    path = project.root / edit.path
    text = edit.new if edit.old is None else path.read_text().replace(edit.old, edit.new, 1)
    project.write({edit.path: text})
    try:
        data = project.json("gate", env={"PINFOLD_NO_RECORD": "1"})["data"]
    finally:
        project.git("checkout", "-q", ".")
        project.git("clean", "-qfd")
    assert names(failure["id"] for failure in data["failures"]) == set(edit.breaks.split())
    if is_narrow:
        assert not names(data["selected"]) & set(edit.spares.split()), data["reasons"]


def recorded(project, adapters):
    project.env["PINFOLD_ADAPTERS"] = adapters
    project.commit()
    assert project.json("gate")["ok"]
    return project


@pytest.fixture(scope="module", params=["on", "off"])
def adapters(request):
    return request.param


@pytest.fixture(scope="module")
def site(make_shared_project, adapters):
    project = make_shared_project()
    shutil.copytree(
        SITE, project.root, ignore=shutil.ignore_patterns(".*", "__p*"), dirs_exist_ok=True
    )
    project.env["PYTEST_PLUGINS"] += ",pytest_django.plugin"
    return recorded(project, adapters)


@pytest.fixture(scope="module")
def fastapi_app(make_shared_project, adapters):
    return recorded(make_shared_project().write({"pytest.ini": "", **FASTAPI_FILES}), adapters)


@pytest.fixture(scope="module")
def flask_app(make_shared_project, adapters):
    return recorded(make_shared_project().write({"pytest.ini": "", **FLASK_FILES}), adapters)


@pytest.mark.parametrize("name", DJANGO)
def test_django(site, adapters, name):
    judge(site, DJANGO[name], is_narrow=adapters == "on")


@pytest.mark.parametrize("name", FASTAPI)
def test_fastapi(fastapi_app, adapters, name):
    judge(fastapi_app, FASTAPI[name], is_narrow=adapters == "on")


@pytest.mark.parametrize("name", FLASK)
def test_flask(flask_app, adapters, name):
    judge(flask_app, FLASK[name], is_narrow=adapters == "on")


def test_a_route_that_breaks_the_factory_fails_all_that_use_it(project):
    files = FLASK_FILES | {"main.py": FLASK_FILES["main.py"].replace("app = create_app()\n", "\n")}
    files["test_it.py"] = files["test_it.py"].replace("main.app", "main.create_app()")
    recorded(project.write({"pytest.ini": "", **files}), "on")
    twice = (
        f'@pages.route("/a", endpoint="x")\ndef a(): pass\n@pages.route("/b", endpoint="x")\n{CART}'
    )
    everything = "first ping warm price cart link unknown"
    judge(project, Edit("shop.py", CART, twice, everything, ""), is_narrow=False)


def test_tests_that_waited_stay_due_if_the_run_is_cut_short(project, make_gate):
    project.write(
        {
            "pytest.ini": "",
            "late.py": "LIMIT = 1\ndef limit(): return LIMIT\ndef other(): return 7\n",
            "test_it.py": """
                import os
                def test_first():
                    import late
                    if os.environ.get("PINFOLD_CRASH"): os._exit(0)
                def test_limit():
                    import late
                    assert late.limit() == 1
                def test_other():
                    from late import other
                    assert other() == 7
            """,
        }
    ).commit()
    gate = make_gate(project)
    gate()
    gate.edit("late.py", "LIMIT = 1", "LIMIT = 2")
    planned = gate("--dry-run")
    assert (len(planned["selected"]), planned["at_most"]) == (1, 3)
    unrecorded = {"PINFOLD_NO_RECORD": "1"}
    assert gate.ran(error="tests_failed", env=unrecorded) == ["test_first", "test_limit"]
    gate(error="crashed", env={"PINFOLD_CRASH": "1"})
    assert "test_limit" in gate.ran(error="tests_failed")
