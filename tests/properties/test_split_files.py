"""A random rule file, split over a random tree of includes, means what the whole does."""

import os
import random

import pytest

import reqlang
from reqlang_grammar import Source, parse, tree
from tests.support.generator.declarations import SHAPES
from tests.support.generator.files import generate, seeds
from tests.support.tally import compared


def split(rng, statements, folder, made):
    """Write statements, in order, over a file and others. Some are there only as overrides."""
    path = folder / rng.choice(["", "a", "a/b", "c"]) / f"{rng.getrandbits(64)}.req"
    lines = ["# A part."]

    def include(other):
        lines.append(f'include "{os.path.relpath(other, path.parent)}"')

    while statements:
        size = rng.randint(1, len(statements))
        some, statements = statements[:size], statements[size:]
        if rng.random() < 0.4:
            lines += [text for _, text in some]
            continue
        for index, (node, text) in enumerate(some):
            word = "let" if isinstance(node, tree.Let) else getattr(node, "word", None)
            if word in ("let", "rule") and rng.random() < 0.3:
                lines.append(f"override {text}")
                some[index] = node, f"{word} {node.name.text} {'=' if word == 'let' else ':'} false"
        include(split(rng, some, folder, made))
        include(rng.choice(made))  # A diamond.
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines), encoding="utf-8")
    made.append(path)
    return path


@pytest.mark.parametrize("seed", seeds(2))
@pytest.mark.parametrize("shape", SHAPES)
def test_the_parts_mean_what_the_whole_does(shape, seed, tmp_path):
    file = generate(seed, shape)
    nodes = parse(Source("whole", file.text)).statements
    statements = [(node, file.text[slice(*node.span)]) for node in nodes]
    root = split(random.Random(f"{shape} {seed}"), statements, tmp_path, [])
    parts, whole = (
        reqlang.load(root, tables=file.tables),
        reqlang.loads(file.text, tables=file.tables),
    )
    for x, y in zip(file.xs, file.ys, strict=True):
        check, expected = parts.check(x, file.public(y)), file.judge(x, y)
        assert (bool(check), check.violated) == (expected.holds, expected.violated)
        assert str(check) == str(whole.check(x, file.public(y)))
    compared("includes and overrides", file.text, file.xs)
