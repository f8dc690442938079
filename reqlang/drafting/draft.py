"""Name a data set's columns, fit a type to each, and put the file together."""

from __future__ import annotations

import dataclasses
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from reqlang.data.values import composed, folded, show
from reqlang.drafting.fitting import TypeSearch, find_types
from reqlang.drafting.guessing import ColumnProfile, add_to_profiles
from reqlang.drafting.printing import Drafted, comment, declaration, rule_file
from reqlang.errors import DataError
from reqlang.io import DataFile, DataSet, ReadOptions, open_dataset
from reqlang.io.cell_text import without_marks
from reqlang.language.types import EnumType, SeqType, SetType, TextType
from reqlang.wording import counted, listed, named, quoted, suggestion
from reqlang_grammar import printable


def draft_rules(paths: Sequence[str | Path], outputs: Sequence[str], reading: ReadOptions) -> str:
    """The text of a rule file that this data passes, when it is read with the same options."""
    with open_dataset(paths, reading) as data:
        survey = _Survey(reading)
        rows = sum(data.map(survey.add, []))
        notes = data.notes  # Of the layout. Later ones are about types that were only tried.
        if not rows:
            raise DataError(f"{data.name} has no rows to tell the types from")
        chosen = {_meant(data, output, list(survey.columns)) for output in outputs}
        searches = [
            TypeSearch(n, profile.types(output=n in chosen), not profile.cents)
            for n, profile in survey.columns.items()
        ]
        find_types(data, searches)

    heading = comment(f"Declarations that fit the {counted(rows, 'row')} of {data.name}.")
    if flags := _flags(reading):
        heading.append(f"# Give other commands the same flags: {printable(shlex.join(flags))}")
    heading += [line for note in notes for line in comment(f"Assumed in reading {note}.")]
    inputs, results, left_out = [], [], list(survey.nameless.values())
    for search in searches:
        profile = survey.columns[search.name]
        if search.name in chosen:
            _check_output(search)
            results += _declaration(search, profile, output=True)
        elif search.types:
            inputs += _declaration(search, profile, output=False)
        else:
            left_out.append(f"{named(search.name)} is left out: {search.seen.fault}")
    if not (inputs or results):
        raise DataError(f"no column can be declared. {'. '.join(left_out[:3])}")
    return rule_file(heading, inputs, results, comment(*left_out))


@dataclass
class _Survey:
    """A first pass, over the cells as they came."""

    reading: ReadOptions
    columns: dict[str, ColumnProfile] = field(default_factory=dict)
    nameless: dict[int, str] = field(default_factory=dict)

    def add(self, file: DataFile) -> int:
        """Returns the number of rows."""
        given = {name: file.position(name) for name in self.reading.columns or ()}
        names = [_names(at, header, given) for at, header in enumerate(file.names)]
        here = {name for some in names for name in some}
        respelt = {folded(name): name for name in self.columns if name not in here}
        columns = []
        for at, (some, cells) in enumerate(zip(names, file.cells, strict=True), 1):
            marked = without_marks(cells, self.reading.missing)
            assert not isinstance(marked, list)
            for name in some:
                known = name if name in self.columns else respelt.get(folded(name), name)
                columns.append((self.columns.setdefault(known, ColumnProfile()), marked))
            if not some and cells.null_count() < len(cells):
                self.nameless[at] = (
                    f"Column {at} is left out, since it has no usable name. "
                    f"To declare it, add --column NAME={at}"
                )
        add_to_profiles(columns)
        return file.cells.height


def _names(position: int, header: str, given: dict[str, int]) -> list[str]:
    """What to declare a column as: the names that the user gave it, or else its header."""
    if renamed := [name for name, at in given.items() if at == position]:
        return renamed
    name = str(composed(header.strip()))
    if printable(name) != name:
        name = " ".join(name.split())  # A line break, as in a spreadsheet's header.
    return [name] if name and printable(name) == name and name not in given else []


def _meant(data: DataSet, output: str, names: list[str]) -> str:
    alike = [name for name in names if folded(name) == folded(output)]
    if output in alike or len(alike) == 1:
        return output if output in alike else alike[0]
    hint = suggestion(output, names, "it has")
    raise DataError(f"--output: {data.name} has no column {named(output)}; {hint}")


def _check_output(search: TypeSearch) -> None:
    if not search.types:
        raise DataError(f"{named(search.name)} cannot be an output: {search.seen.fault}")
    if search.seen.missing:
        raise DataError(
            f"{search.seen.first_missing}: {named(search.name)} is missing, and an output cannot "
            "be optional; fill its empty cells, or leave it as an input"
        )


def _flags(reading: ReadOptions) -> list[str]:
    flags = []
    for option in dataclasses.fields(reading):
        value = getattr(reading, option.name)
        flag = f"--{option.name.replace('_', '-')}"
        if option.name == "columns":
            for name, column in (value or {}).items():
                flags += ["--column", f"{name}={column}"]
        elif option.name == "missing":
            flags += [f"{flag}={mark}" for mark in value]
        elif value:
            flags += [flag] if value is True else [flag, str(value)]
    return flags


def _declaration(search: TypeSearch, profile: ColumnProfile, *, output: bool) -> list[str]:
    kind = search.types[0]
    optional = bool(search.seen.missing or profile.empty) and not output
    remarks = ["no values to tell the type from"] if profile.empty else _remarks(search)
    if profile.stray and isinstance(kind, TextType | EnumType):
        remarks.append(f"mostly numbers, but also {quoted(profile.stray)}")
    if (mark := profile.placeholder) and isinstance(kind, TextType | EnumType):
        flag = printable(shlex.quote(f"--missing={mark}"))
        remarks.append(f"if {quoted(mark)} means no value, add {flag}")
    if isinstance(kind, EnumType) and (alike := _alike_but_for_case(kind)):
        remarks.append(f"{listed(map(quoted, alike))} differ only in case")
    if isinstance(kind, EnumType) and "NA" in profile.markers and "NA" not in kind.members:
        remarks.append("NA is read as missing, unless you add it")
    if output and isinstance(kind, EnumType):
        remarks.append("put the safest label first")
    doubt = [f"Text, until this is settled: {search.refusal}"] if search.refusal else []
    field = Drafted(search.name, kind, optional, doubt, remarks)
    return declaration("output" if output else "input", field)


def _alike_but_for_case(kind: EnumType) -> list[str]:
    """The first such members. They are in alphabetical order, and so are neighbours."""
    groups = (list(group) for _, group in groupby(map(str, kind.members), str.casefold))
    return next((group for group in groups if len(group) > 1), [])


def _remarks(search: TypeSearch) -> list[str]:
    kind, seen = search.types[0], search.seen
    remarks = []
    if seen.ends is not None:
        ends = dict.fromkeys(seen.ends)
        if isinstance(kind, SeqType):
            remarks.append(f"seen: length {'..'.join(map(str, ends))}")
        else:
            remarks.append(f"seen: {'..'.join(show(kind, end) for end in ends)}")
    if isinstance(kind, SetType):
        remarks.append("`seq of`, if the order matters")
    if seen.missing:
        remarks.append(f"missing in {counted(seen.missing, 'row')}")
    return remarks
