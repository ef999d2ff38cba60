import random
import re

import pytest

from pinfold.rules import assert_import_directions, assert_no_imports


@pytest.fixture
def shop(tree):
    def write(**modules):
        return tree.write({f"src/shop/{n.replace('_', '/')}.py": s for n, s in modules.items()})

    packages = ("", "core/", "web/", "mail/")
    tree.write({f"src/shop/{package}__init__.py": "" for package in packages})
    write(core_orders="", web_views="import shop.core.orders", mail_send="", website="")
    return write


@pytest.mark.parametrize(
    "statement",
    [
        "import shop.web.views",
        "from shop import web as w",
        "from ..web import views",
        "from shop.web import *",
        "def late(): from .. import web",
        "importlib.import_module('shop.web')",
    ],
)
def test_every_form_of_import_is_found(shop, failure, statement):
    shop(core_orders=f"import shop.website\nlog = getLogger('shop.web')\n{statement}")
    [rule, finding] = failure(assert_no_imports, "shop.core", "shop.web", reason="Layers.")
    assert rule == "1 finding. shop.core must not import shop.web. Layers."
    assert finding.startswith("src/shop/core/orders.py:3: imports shop.web")


def test_the_chain_is_shown_and_can_be_allowed(shop, tree, failure):
    shop(
        core_orders="import os\nfrom shop.mail import send",
        mail_send="import shop.core\nimport flask.json",
    )
    assert failure(assert_no_imports, "shop.core", ["flask", "shop.web"])[1:] == [
        "src/shop/core/orders.py:2: imports flask.json through shop.mail.send",
        "src/shop/core/orders.py:2 imports shop.mail.send",
        "src/shop/mail/send.py:2 imports flask.json",
    ]
    assert_no_imports("shop.core", "flask", indirect=False, root=tree.root)
    allow = ["shop.mail -> flask"]
    assert_no_imports("shop.core", "flask", allow=allow, root=tree.root)
    [stale] = failure(assert_no_imports, "shop.core", "django", allow=allow)
    assert stale.startswith("Remove `shop.mail -> flask`")


def test_a_package_on_the_way_counts_but_not_the_one_above_the_source(shop, tree, failure):
    shop(core_orders="import shop.mail.send")
    tree.write({"src/shop/__init__.py": "import shop.web"})
    assert_no_imports("shop.core", "shop.web", root=tree.root)
    tree.write({"src/shop/mail/__init__.py": "import shop.web"})
    lines = failure(assert_no_imports, "shop.core", "shop.web")
    assert "src/shop/mail/send.py cannot load without src/shop/mail/__init__.py" in lines


def test_nested_names_wildcards_and_type_checking(shop, tree, failure):
    shop(
        core_orders="from . import x\nif TYPE_CHECKING:\n    import shop.web",
        web_x="import shop.web",
    )
    for source, forbidden in (("shop", "shop.web"), ("shop.core", "shop"), ("*.*.orders", "*.web")):
        assert len(failure(assert_no_imports, source, forbidden)) == 2
        assert_no_imports(source, forbidden, type_checking=False, root=tree.root)


def test_a_misspelt_name_fails(shop, failure):
    assert "Did you mean `shop.core`" in failure(assert_no_imports, "shop.cor", "flask")[0]
    assert "matches no module" in failure(assert_no_imports, "shop.core", "shop.wbe")[0]
    assert "matches no module" in failure(assert_import_directions, "shop", {"web": "cor"})[0]
    assert "module names" in failure(assert_no_imports, "shop", "shop/web", error=ValueError)[0]


def test_directions_hold_new_packages_too(shop, tree, failure):
    assert_import_directions("shop", {"web": "core"}, root=tree.root)
    shop(billing="import os\nfrom .core import orders")
    assert failure(assert_import_directions, "shop", {"web": "*"})[1:] == [
        "src/shop/billing.py:2: imports shop.core.orders",
        "billing may import: none of the others",
    ]
    tree.write({"known.txt": "src/shop/billing.py: imports shop.core.orders"})
    assert_import_directions("shop", {"web": "*"}, baseline="known.txt", root=tree.root)


def test_a_project_inside_a_larger_repository(tree):
    tree.write({"apps/a/shop/core.py": "import flask", "apps/b/shop/core.py": ""}).commit()
    assert_no_imports("shop.core", "flask", root=tree.root / "apps/b")
    with pytest.raises(AssertionError, match=r"\n  shop/core\.py:1: imports flask"):
        assert_no_imports("shop.core", "flask", root=tree.root / "apps/a")


@pytest.mark.parametrize("seed", range(15))
def test_findings_are_the_imports_that_reach_the_forbidden_module(tree, seed):
    draw = random.Random(seed)
    graph = {
        one: draw.sample([n for n in range(12) if n != one], draw.randrange(4)) for one in range(12)
    }
    tree.write({f"m{one}.py": "".join(f"import m{n}\n" for n in graph[one]) for one in graph})
    reaching = {11}
    for _ in graph:
        reaching |= {one for one in graph if one and reaching & set(graph[one])}
    try:
        assert_no_imports("m0", "m11", root=tree.root)
        lines = []
    except AssertionError as error:
        lines = re.findall(r"m0\.py:(\d+): ", str(error))
    assert [graph[0][int(line) - 1] for line in lines] == [n for n in graph[0] if n in reaching]
