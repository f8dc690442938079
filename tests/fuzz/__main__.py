"""Fuzz one parser: python -m tests.fuzz HARNESS [libFuzzer's options] [INPUT ...]

A harness has `seeds()`, and `run(data, folder)`, from which only a `ReqlangError` may come.
"""

import random
import re
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import atheris

_TOKEN = re.compile(rb"\w+|[<>=!]=|\.\.|\*\*|.", re.DOTALL)
_EXTREMES = [b"0", b"-1", b"4294967296", b"9223372036854775808", b"1e308", b"1e-400", b"9" * 400]


def mutator(seeds):
    """Half of the time a whole token changes, since few changes of a byte get past the syntax."""
    tokens = sorted({token for seed in seeds for token in _TOKEN.findall(seed)})

    def mutate(data, most, seed):
        chance, pieces = random.Random(seed), _TOKEN.findall(data)
        words = [at for at, piece in enumerate(pieces) if not piece.isspace()]
        if not words or chance.random() < 0.5:
            return atheris.Mutate(data, most)
        pieces[chance.choice(words)] = chance.choice(chance.choice([tokens, pieces, _EXTREMES]))
        return b"".join(pieces)[:most]

    return mutate


def main(name, *arguments):
    # Numba cannot compile instrumented code.
    kernels = [path for path in Path("reqlang").rglob("*.py") if b"\n@kernel" in path.read_bytes()]
    exclude = [".".join(path.with_suffix("").parts) for path in kernels]
    with atheris.instrument_imports(include=["reqlang", "reqlang_grammar"], exclude=exclude):
        from reqlang import ReqlangError

        harness = import_module(f"tests.fuzz.{name}")
    home, seeds = Path("build/fuzz", name), harness.seeds()
    for folder in ("corpus", "scratch"):
        (home / folder).mkdir(parents=True, exist_ok=True)
    for at, seed in enumerate(seeds):
        (home / "corpus" / f"seed-{at}").write_bytes(seed)

    def run(data):
        with suppress(ReqlangError):
            harness.run(data, home / "scratch")

    warnings.simplefilter("error", RuntimeWarning)
    options = ["-timeout=30", "-rss_limit_mb=2048", "-print_final_stats=1"]
    options += [f"-artifact_prefix={home}/", *arguments]
    if all(argument.startswith("-") for argument in arguments):
        options.append(str(home / "corpus"))
    atheris.Setup([name, *options], run, custom_mutator=mutator(seeds))
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
