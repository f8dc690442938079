"""A DIMACS or PiShield file is imported, and what comes out must load.

Whatever follows a zero byte is the file of names.
"""

from pathlib import Path

import reqlang
from reqlang.analysis.formats.importing import import_rules
from tests.analysis.test_import import AWKWARD, CLAUSES, DIMACS, HORN, LINEAR

EXAMPLES = Path(__file__).parents[2] / "examples"
_LONGEST_LOADED = 20_000  # A header alone may declare 500,000 labels, which take long to load.


def seeds():
    pets = b"\0".join((EXAMPLES / name).read_bytes() for name in ("pets.cnf", "pets.txt"))
    texts = [DIMACS, HORN, CLAUSES, LINEAR]
    texts += [text + "\0" + "\n".join(AWKWARD) for text in (HORN, CLAUSES, LINEAR)]
    return [pets, *(text.encode() for text in texts)]


def run(data, folder):
    rules, _, names = data.partition(b"\0")
    (folder / "rules").write_bytes(rules)
    (folder / "names").write_bytes(names)
    text = import_rules(folder / "rules", None, folder / "names" if names else None)
    if len(text) <= _LONGEST_LOADED:
        try:
            reqlang.loads(text)
        except reqlang.ReqlangError as error:
            raise AssertionError(f"the imported rules do not load:\n{text}") from error
