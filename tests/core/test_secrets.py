import json
import random
from urllib.parse import quote

import pytest

from pinfold.core.secrets import find_secrets, scrub


def test_any_secret_is_hidden_in_each_of_its_spellings():
    rng = random.Random(1)
    for _ in range(200):
        value = "x" + "".join(rng.choices('abcXYZ019 /+="\\é$(', k=rng.randint(7, 30))) + "y"
        secrets = find_secrets({"SHOP_API_KEY": value})
        for spelling in (value, json.dumps(value)[1:-1], quote(value, safe="")):
            assert scrub(f"sent [{spelling}]", secrets) == "sent [<secret SHOP_API_KEY>]"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgresql://app:p@ss@db/app", "postgresql://app:<secret password>@db/app"),
        ("Authorization: Bearer abc123def.", "Authorization: Bearer <secret token>."),
        ("key sk-abcdefghijklmnop12", "key <secret key>"),
        ("alone: Xk29fjLq8zzW", "alone: <secret password>"),
        ("a bearer instrument at http://host:80/a@b in /home/shop-app", None),
    ],
)
def test_secrets_known_by_shape(text, shown):
    variables = {"DATABASE_URL": "x://app:Xk29fjLq8zzW@db", "PWD": "/home/shop-app"}
    assert scrub(text, find_secrets(variables)) == (shown or text)
