"""The public names, signatures and flags are those in `public_surface.txt`.

A released line may gain optional arguments, and must otherwise stay.
After adding something, run `python tests/test_public_surface.py` to rewrite the file.
"""

import dataclasses
import importlib
import inspect
from pathlib import Path

import click

from reqlang.cli import main

PINNED = Path(__file__).with_name("public_surface.txt")
MODULES = ["", ".dask", ".generate", ".learn", ".serve", ".sklearn", ".theory", ".torch"]
PROTOCOLS = {"__bool__", "__call__", "__getitem__", "__iter__", "__len__"}
# These have no underscore, since other packages use them. The docs do not offer them.
INTERNAL = {"constraint", "problem", "program", "searched"}
MADE_BY_US = {"BatchResult", "Verifier"}


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if not p.name.startswith("_")]
    return str(inspect.Signature([p for p in bare if p.name not in ("self", "cls")]))


def ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("reqlang")


def class_lines(name, kind):
    own = [base for base in kind.__mro__ if ours(base)]
    if issubclass(kind, Exception):
        yield f"{name} < {', '.join(base.__name__ for base in kind.__mro__[1:-2])}"
    members = {member for base in own for member in vars(base)}
    if dataclasses.is_dataclass(kind):
        members |= {field.name for field in dataclasses.fields(kind)}
    elif ours(kind.__init__) and kind.__name__ not in MADE_BY_US:
        yield f"{name}{signature(kind.__init__)}"
    for member in sorted(members - INTERNAL):
        if member in PROTOCOLS or not (member.startswith("_") or member.endswith("_request")):
            value = getattr(kind, member, None)
            yield f"{name}.{member}{signature(value) if callable(value) else ''}"


def command_lines(name, command):
    for parameter in command.params:
        if isinstance(parameter, click.Argument):
            continue
        words = ["|".join(parameter.opts + parameter.secondary_opts)]
        if not parameter.is_flag:
            words.append("|".join(getattr(parameter.type, "choices", ["VALUE"])))
        yield f"$ reqlang {name} {' '.join(words)}"
    context = click.Context(command)
    yield f"$ reqlang {name} {' '.join(command.collect_usage_pieces(context)[1:])}"


def surface():
    for suffix in MODULES:
        module = importlib.import_module(f"reqlang{suffix}")
        for member in sorted(module.__all__):
            name, value = f"{module.__name__}.{member}", getattr(module, member)
            if inspect.isclass(value):
                yield name
                yield from class_lines(name, value)
            else:
                yield f"{name}{signature(value)}"
    for name, command in sorted(main.commands.items()):
        yield from sorted(command_lines(name, command))


def test_the_public_surface_is_as_pinned():
    assert list(surface()) == PINNED.read_text(encoding="utf-8").splitlines()


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in surface()), encoding="utf-8")
