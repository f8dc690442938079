"""What a review of a generated file must find, and whether a witness shows what it claims."""

import itertools
import re
from dataclasses import replace

from tests.support.generator.kinds import read
from tests.support.generator.reference import ascending
from tests.support.generator.terms import spell

STRINGS = re.compile(r'"(?:[^"\\]|\\.)*"|' + r"'(?:[^'\\]|\\.)*'")


def truths(file):
    """The rules' truths at each valid pair of a small file."""
    return [truth for _, truth in itertools.chain.from_iterable(file.pairs)]


def satisfiable(rows, names):
    return any(all(row[name] for name in names) for row in rows)


def is_minimal_conflict(rows, names):
    smaller = ([other for other in names if other != name] for name in names)
    return not satisfiable(rows, names) and all(satisfiable(rows, fewer) for fewer in smaller)


def follows(rows, name, premises):
    return all(row[name] for row in rows if all(row[premise] for premise in premises))


def has_gap(file):
    return any(not satisfiable([truth for _, truth in group], file.rules) for group in file.pairs)


def vacuous(file):
    return [name for name in file.rules if follows(truths(file), name, [])]


def redundant(file):
    rows, always = truths(file), vacuous(file)
    rest = (name for name in file.rules if name not in always)
    return [name for name in rest if follows(rows, name, set(file.rules) - {name})]


def unknowable(file):
    return [name for name in file.rules if any(row[name] is None for row in truths(file))]


def labels(output):
    kind = output.kind.item or output.kind
    return ascending(kind) if kind.labelled or kind.tag == "bool" else []


def held(output, pair):
    value = read([output], pair)[0][output.name]
    return value if output.kind.item else [value]


def dead_labels(file):
    return [
        (output.name, label)
        for output in file.outputs
        for label in labels(output)
        if not any(label in held(output, pair) for pair in file.accepted)
    ]


def _mentions(text, name):
    return re.search(rf"(?<![\w])(?<![^.]\.){re.escape(spell(name))}(?!\w)", STRINGS.sub("", text))


def unread(file, texts):
    """The declarations of a small file that these expressions never reach, even by their types."""
    rest = {declared.name: declared.kind.text for declared in file.inputs + file.outputs}
    rest |= {let.name: let.body.text for let in file.scope.lets}
    for name, kind in file.scope.domains:
        rest[name] = " ".join(c.kind.text for c in kind.table.columns) if kind.table else ""
    pending = list(texts)
    while pending:
        text = pending.pop()
        pending += [rest.pop(name) for name in list(rest) if _mentions(text, name)]
    return set(rest)


def accepts(file, pair):
    return file.judge(pair, {}).holds


def truth_of(file, term, pair):
    return term(read(file.inputs + file.outputs, pair)[0])


def with_rules(file, names):
    """The same file, with the other rules always true."""
    text = file.text
    for name in set(file.rules) - set(names):
        (line,) = (line for line in text.split("\n") if line.startswith(f"rule {name}"))
        text = text.replace(line, f"rule {name}: true")
    return replace(file, text=text, rules={name: file.rules[name] for name in names})
