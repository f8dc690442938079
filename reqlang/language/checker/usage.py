"""Where each name is declared, and whether a rule or an assumption reads it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from reqlang.language.checker.expansion import mentions
from reqlang.language.program import Declared
from reqlang_grammar import tree


def declared_names(file: tree.File, columns_read: Iterable[str]) -> tuple[Declared, ...]:
    """The names of a checked file. One counts as read if a name that is read depends on it."""
    lets = {statement.name.text for statement in file.statements if isinstance(statement, tree.Let)}
    types = {s.name.text for s in file.statements if isinstance(s, tree.TypeAliasStatement)}
    needs: dict[str, set[str]] = {}
    names: list[tuple[tree.Name, str]] = []
    for statement in file.statements:
        match statement:
            case tree.Declaration():
                names += [(name, statement.role) for name in statement.names]
                used = {*_type_names(statement.type, types)}
                needs |= {name.text: used for name in statement.names}
            case tree.TypeAliasStatement(name, kind):
                names.append((name, "type"))
                needs[name.text] = {*_type_names(kind, types)}
            case tree.Table(name, _, columns):
                names.append((name, "table"))
                needs[name.text] = {n for c in columns for n in _type_names(c.type, types)}
            case tree.Let(name, parameters, body):
                names.append((name, "let"))
                needs[name.text] = mentions(body, frozenset(p.text for p in parameters), lets)
    pending = list(columns_read)  # Those of `rows`, which only types tell from other fields.
    for statement in file.statements:
        match statement:
            case tree.Rule() if needs:  # Once every name is read, no rule need be walked.
                pending += (
                    n for e in statement.expressions for n in mentions(e, frozenset(), lets)
                )
            case tree.Repair(weight=weight, position=position) if weight is not None:
                pending += mentions(weight, frozenset([position.text] if position else []), lets)
        while pending:
            pending += needs.pop(pending.pop(), ())
    return tuple(Declared(n.text, word, n.span, read=n.text not in needs) for n, word in names)


def _type_names(written: tree.TypeExpr, types: set[str]) -> Iterator[str]:
    match written:
        case tree.NamedType(name) if name.text in types:
            yield name.text
        case tree.RowType(table):
            yield table.text
        case tree.SetType(item) | tree.SeqType(item):
            yield from _type_names(item, types)
        case tree.RecordType(fields):
            yield from (name for field in fields for name in _type_names(field.type, types))
