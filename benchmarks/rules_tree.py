"""All rules on generated trees: python benchmarks/rules_tree.py [--peer] [FILES ...]

`--peer` also times import-linter, installed into a scratch environment, on the same import rule.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pinfold import rules
from pinfold.rules import ratchet

LAYERS = [f"layer{number}" for number in range(10)]
FUNCTION = '''
def step_{0}(order, rate={1}):
    """Apply one rate to an order."""
    total = 0
    for line in order.lines:
        if line.kind == "item":  # not a fee
            total += line.price * rate
    return total

'''
IGNORED = ["__pycache__/", "*.py[cod]", "dist/", *(f"*.scratch{number}" for number in range(100))]
CONTRACT = """
[tool.importlinter]
root_package = "app"
[[tool.importlinter.contracts]]
name = "layers"
type = "forbidden"
source_modules = ["app.layer8"]
forbidden_modules = ["app.layer9"]
"""


def build(root, count):
    """`count` modules of some 150 lines in ten layers, and a lock with a package for every five."""
    draw = random.Random(count)
    modules = [f"app.{LAYERS[n * 10 // count]}.part{n // 25}.module{n}" for n in range(count)]
    for number, module in enumerate(modules):
        path = root / f"src/{module.replace('.', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        imports = [f"import {one}\n" for one in draw.sample(modules[:number], min(number, 6))]
        body = [FUNCTION.format(index, number) for index in range(16)]
        path.write_text("".join(["import os\n", *imports, *body, "# TODO\n" * (number % 20 == 0)]))
    for folder in [path for path in (root / "src").rglob("*") if path.is_dir()]:
        (folder / "__init__.py").touch()
    wheel = f'{{ url = "https://example.invalid/{"x" * 120}.whl", hash = "sha256:{"0" * 64}" }},\n'
    entry = '[[package]]\nname = "p{}"\ndependencies = [{{ name = "p{}" }}]\nwheels = [\n{}]\n'
    (root / "uv.lock").write_text(
        "".join(entry.format(n, n + 1, wheel * 15) for n in range(count // 5))
    )
    (root / "pyproject.toml").write_text(
        f'[project]\nname = "app"\ndependencies = ["p0"]{CONTRACT}'
    )
    (root / ".gitignore").write_text("\n".join(IGNORED))
    (root / "layers.txt").write_text("\n".join([*LAYERS, ""]))
    subprocess.run(["git", "init", "-q", root], check=True)


def checks(root):
    below = {layer: LAYERS[:number] for number, layer in enumerate(LAYERS)}
    listing = "ls src/app | grep layer > layers.txt"
    return {
        "ratchet": lambda: rules.assert_ratchet(
            rules.search("TODO", "src", root=root), "todo.txt", root=root
        ),
        "sizes": lambda: rules.assert_sizes("src", file_lines=450, function_lines=80, root=root),
        "generated": lambda: rules.assert_generated("layers.txt", listing, root=root),
        "imports": lambda: rules.assert_no_imports("app.layer8", "app.layer9", root=root),
        "directions": lambda: rules.assert_import_directions("app", below, root=root),
        "dependencies": lambda: rules.assert_dependencies({"lang*": "None."}, root=root),
    }


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def against_peer(root, linter):
    """Whole processes, each with its own cache warm."""
    rule = "from pinfold.rules import assert_no_imports as check; check('app.layer8', 'app.layer9')"
    options = {"cwd": root, "env": os.environ | {"PYTHONPATH": "src"}, "capture_output": True}
    commands = ([sys.executable, "-c", rule], [linter])
    rounds = [
        [seconds(lambda it=it: subprocess.run(it, check=True, **options)) for it in commands]
        for _ in range(4)
    ]
    ours, theirs = map(statistics.median, zip(*rounds[1:], strict=True))
    return f"pinfold {ours:.2f} s, import-linter {theirs:.2f} s ({theirs / ours:.1f}x)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=int, default=[1000, 10_000])
    parser.add_argument("--peer", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.peer:
            subprocess.run(
                ["uv", "venv", "-q", "-p", sys.executable, f"{scratch}/peer"], check=True
            )
            install = ["uv", "pip", "install", "-q", "-p", f"{scratch}/peer", "import-linter"]
            subprocess.run(install, check=True)
        for count in arguments.files:
            build(root := Path(scratch, str(count)), count)
            ratchet.updating.append(True)  # the first run starts the baseline
            cold = sum(map(seconds, checks(root).values()))
            ratchet.updating.pop()
            warm = {
                name: statistics.median(seconds(check) for _ in range(3))
                for name, check in checks(root).items()
            }
            each = ", ".join(f"{name} {took:.2f}" for name, took in warm.items())
            print(f"{count:,} files: cold {cold:.2f} s, warm {sum(warm.values()):.2f} s ({each})")
            if arguments.peer:
                print(
                    f"  forbidden imports: {against_peer(root, f'{scratch}/peer/bin/lint-imports')}"
                )


if __name__ == "__main__":
    main()
