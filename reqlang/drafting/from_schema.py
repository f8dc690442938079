"""An output's declaration from a JSON Schema. It never refuses a value that the schema accepts.

So what a declaration cannot say becomes a comment, and a field of no type is left undeclared.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

from reqlang.data.json_output import dump_json
from reqlang.data.json_text import MAX_CHARACTERS, BadJson, parsed
from reqlang.drafting.printing import (
    Drafted,
    DraftedRecord,
    NoType,
    comment,
    declaration,
    is_declarable,
    rule_file,
)
from reqlang.errors import DataError, RuleError
from reqlang.io.rule_files import compile_program
from reqlang.io.streams import read_errors
from reqlang.language.limits import MAX_LEVELS, MAX_PARTS, MAX_TERMS
from reqlang.language.types import (
    BOOL,
    DATE,
    REAL,
    TEXT,
    TIMESTAMP,
    DecimalType,
    EnumType,
    Number,
    NumberType,
    SeqType,
    SetType,
    Type,
)
from reqlang.language.types.scalars import exact
from reqlang.wording import escaped, given, named, quoted
from reqlang_grammar import Source, compose
from reqlang_solvers.terms import simplest

Schema: TypeAlias = dict[str, Any]

# Where providers keep a tool's schema, or an answer's.
_WRAPPERS = ("function", "json_schema", "parameters", "input_schema", "inputSchema", "schema")
_OWN_WORDS = frozenset(["properties", "$ref", "items", "enum", "allOf", "anyOf", "oneOf"])
# These restrict nothing.
_ANNOTATIONS = frozenset(
    {"$schema", "$id", "$defs", "definitions", "$comment", "title", "examples", "deprecated"}
    | {"readOnly", "writeOnly", "discriminator", "propertyOrdering"}
)
_MOST_WORK = 200_000  # Keywords, members and lines of comment, once each `$ref` is written out.
_LONGEST = 400  # Characters of a comment, a name or a member.
_MOST_DIGITS = 100
_PLACES = {Fraction(1, 10**places): places for places in range(19)}

_TIGHTER: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["minimum", "exclusiveMinimum", "minItems"], max),
    **dict.fromkeys(["maximum", "exclusiveMaximum", "maxItems"], min),
}
_FORMS: dict[str, list[type]] = {
    "null": [type(None)],
    "boolean": [bool],
    "string": [str],
    "integer": [int, float, Decimal],
    "number": [int, float, Decimal],
}


def draft_from_schema(path: Path, name: str | None) -> str:
    file = escaped(str(path))
    schema, own_name, about = _unwrapped(_read(path, file), file)
    if name is not None and not is_declarable(name):
        raise DataError(f"--output: {quoted(name)} cannot be a name")
    try:
        output = _SchemaReader(schema, file).field(name or _name(own_name), schema, True, ())
    except NoType as error:
        raise DataError(f"{file}: the schema cannot be declared, since {error}") from None
    heading = comment(f"The output that the schema in {file} describes.", *about)
    text = rule_file(heading, declaration("output", output))
    try:
        compile_program(Source("the draft", text), {}, None)
    except RuleError as error:
        raise DataError(f"{file}: the schema is past what a rule file holds: {error}") from None
    return text


def _read(path: Path, file: str) -> Any:
    with read_errors(file), path.open("rb") as stream:
        data = stream.read(MAX_CHARACTERS + 1)
    if len(data) > MAX_CHARACTERS:
        raise DataError(f"{file}: a schema may have at most {MAX_CHARACTERS:,} bytes")
    try:
        return parsed(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise DataError(f"{file}: this is not UTF-8 text") from None
    except BadJson as error:
        raise DataError(f"{file}: {escaped(error.below)}{error.below and ': '}{error}") from None


def _unwrapped(value: Any, file: str) -> tuple[Schema, object, list[str]]:
    """The schema, and the name and the descriptions of the tool that holds it."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, dict):
        raise DataError(f"{file}: expected one JSON Schema or one tool, got {given(value)}")
    name, about = None, []
    while _OWN_WORDS.isdisjoint(value):
        inner = next((value[key] for key in _WRAPPERS if isinstance(value.get(key), dict)), None)
        if inner is None:
            break
        about += _description(value.get("description"))
        name, value = value.get("name", name), inner
    return value, name or value.get("title"), about


def _name(title: object) -> str:
    """`RefundCall` is `refund_call`."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", title[:80] if isinstance(title, str) else "")
    name = compose("_".join(re.findall(r"\w+", spaced.lower())))
    return name if is_declarable(name) else "answer"


def _description(text: object) -> list[str]:
    return [_cut(text)] if isinstance(text, str) else []


def _cut(text: str) -> str:
    return " ".join(text[:_LONGEST].split()) + "…" * (len(text) > _LONGEST)


class _SchemaReader:
    """Turns schemas into types. Each step removes the keywords that it has carried over.

    It works on a copy, and the keywords that are left become a comment.
    """

    def __init__(self, root: Schema, file: str) -> None:
        self._root, self._file = root, file
        self._parts = self._work = 0
        # By `id`, since a long value may be met many times. Holding it keeps the `id` its own.
        self._shown: dict[int, tuple[str, object]] = {}

    def field(self, name: str, schema: object, required: bool, path: tuple[int, ...]) -> Drafted:
        above: list[str] = []
        kind, nullable = self._type(schema, path, above)
        self._spend(sum(map(len, [name, *above])) // 40)
        return Drafted(name, kind, nullable or not required, above)

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > _MOST_WORK or self._parts > MAX_PARTS:
            raise DataError(
                f"{self._file}: the schema is too large once its `$ref`s are written out; "
                f"the limits are {MAX_PARTS:,} parts and {_MOST_WORK:,} keywords and members"
            )

    def _type(self, schema: object, path: tuple[int, ...], notes: list[str]) -> tuple[Type, bool]:
        """The type, and whether null will do. `path` has the `id` of each schema round it."""
        if id(schema) in path:
            raise NoType("it contains itself")
        if len(path) >= MAX_LEVELS:
            raise NoType(f"it is nested more than {MAX_LEVELS} deep")
        self._parts += 1
        choices = list(self._choices(schema, {}, ()))
        present = [each for each in choices if each.get("type") != "null"]
        nullable = len(present) < len(choices) or any(map(_allows_null, present))
        if not present:
            raise NoType("it is always null" if choices else "no value fits it")
        own = self._one_of(present)
        parts = own.get("properties", own.get("items"))
        if isinstance(parts, dict) and "properties" in own and id(parts) in path:
            raise NoType("it contains itself")
        notes += _description(own.pop("description", None))
        at = len(notes)
        kind = self._plain(own, (*path, id(parts if "properties" in own else schema)), notes)
        rest = [key for key in own if key not in _ANNOTATIONS and own[key] is not None]
        if rest:
            shown = ", ".join(f"{_cut(key)}: {self._show(own[key])}" for key in rest[:20])
            notes.insert(at, f"Not carried over: {shown}{', …' * (len(rest) > 20)}")
        return kind, nullable

    def _show(self, value: object) -> str:
        if not isinstance(value, dict | list):
            return _cut(dump_json(value[: _LONGEST + 1] if isinstance(value, str) else value))
        if id(value) not in self._shown:
            self._shown[id(value)] = _cut(dump_json(value)), value
        return self._shown[id(value)][0]

    def _choices(self, schema: object, outer: Schema, refs: tuple[str, ...]) -> Iterator[Schema]:
        """The alternatives, each with its references followed and at most one `type`."""
        if not isinstance(schema, dict):
            raise NoType("it may be anything" if schema is True else "it is no schema")
        if len(refs) > MAX_LEVELS:
            raise NoType("its references go too deep")
        self._spend(1 + len(schema) + len(outer))
        own = self._both(_with_enum(schema), outer)
        if isinstance(ref := own.pop("$ref", None), str):
            if ref in refs:
                raise NoType("it contains itself")
            yield from self._choices(self._target(ref), own, (*refs, ref))
        elif word := next((w for w in ("anyOf", "oneOf") if isinstance(own.get(w), list)), ""):
            for part in own.pop(word):
                yield from self._choices(part, own, (*refs, ""))
        elif isinstance(parts := own.pop("allOf", None), list) and parts:
            self._spend(len(parts))
            rest = {"allOf": parts[1:]} if parts[1:] else {}
            first = {} if parts[0] is True else parts[0]
            yield from self._choices(first, own | rest, (*refs, ""))
        else:
            names = own["type"] if isinstance(own.get("type"), list) else [own.get("type")]
            for name in names:
                choice = own.copy() if name is None else own | {"type": name}
                self._spend(len(own))
                if isinstance(members := own.get("enum"), list):
                    self._spend(len(members) * (len(names) > 1))
                    choice["enum"] = [member for member in members if _is_a(member, name)]
                if choice.get("enum") != []:
                    yield choice

    def _both(self, inner: Schema, outer: Schema) -> Schema:
        """One schema for the values that both accept."""
        own, later = inner | outer, []
        for word in (word for word in inner if word in outer):
            a, b = inner[word], outer[word]
            self._spend(sum(len(each) for each in (a, b) if isinstance(each, dict | list)))
            match word, a, b:
                case "properties", dict(), dict():
                    own[word] = a | b | {n: {"allOf": [a[n], b[n]]} for n in a if n in b}
                case "required" | "allOf", list(), list():
                    own[word] = a + b
                case "anyOf" | "oneOf", list(), list():
                    later.append({word: a})
                case "items", dict(), dict():
                    own[word] = {"allOf": [a, b]}
                case "enum", list(), list():
                    plain = {m for m in b if not isinstance(m, dict | list)}
                    own[word] = [m for m in a if isinstance(m, dict | list) or m in plain]
                case "type", _, _:
                    first, second = (_type_names(each) for each in (a, b))
                    shared = first & second
                    own[word] = sorted(shared - {"integer"} if "number" in shared else shared)
                case _ if word in _TIGHTER and None not in (_exact(a), _exact(b)):
                    own[word] = _TIGHTER[word](a, b, key=_exact)
                case _ if word not in _ANNOTATIONS and word != "description" and a != b:
                    again = word
                    while again in own:  # No step takes such a key, so it becomes a comment.
                        again = f"also {again}"
                    own[again] = a
                case _:
                    pass
        if later:
            own["allOf"] = later + (own["allOf"] if isinstance(own.get("allOf"), list) else [])
        return own

    def _target(self, ref: str) -> object:
        if ref != "#" and not ref.startswith("#/"):
            raise NoType(f"{quoted(ref)} is no path in this file, and nothing is fetched")
        self._spend(len(ref) // 40)
        found: Any = self._root
        try:
            for step in unquote(ref).split("/")[1:]:
                step = step.replace("~1", "/").replace("~0", "~")
                found = found[int(step) if isinstance(found, list) else step]
        except (LookupError, TypeError, ValueError):
            raise NoType(f"there is no {quoted(ref)}") from None
        return found

    def _one_of(self, choices: list[Schema]) -> Schema:
        listed = [own.get("enum") for own in choices]
        if all(isinstance(members, list) for members in listed):
            self._spend(sum(len(members or ()) for members in listed))
            found = [m for members in listed for m in members or () if m is not None]
            return choices[0] | {"enum": found}
        if len(choices) == 1:
            return choices[0]
        types = sorted(str(own.get("type")) for own in choices)
        if types == ["number", "string"]:  # As Pydantic writes a `Decimal`.
            number, text = sorted(choices, key=lambda own: own["type"])
            return number | {"the string form": text.get("pattern", True)}
        if set(types) <= {"integer", "number"} or set(types) == {"string"}:
            kept = {k: v for k, v in choices[0].items() if all(c.get(k) is v for c in choices)}
            return kept | {"type": types[-1], "anyOf": "…"}
        raise NoType("it has several forms")

    def _plain(self, own: Schema, path: tuple[int, ...], notes: list[str]) -> Type:
        own.pop("nullable", None)
        implied = "object" if "properties" in own else "array" if "items" in own else None
        name = own.pop("type", implied)
        if isinstance(own.get("enum"), list) and (kind := self._enum(own)) is not None:
            return kind
        match name:
            case "boolean":
                return BOOL
            case "integer" | "number":
                return _number(own, whole=name == "integer")
            case "string" if own.get("format") in ("date", "date-time"):
                return DATE if own.pop("format") == "date" else TIMESTAMP
            case "string":
                return TEXT
            case "array":
                return self._array(own, path, notes)
            case "object":
                return self._record(own, path)
        raise NoType("it may be anything" if name is None else f"{given(name)} is no type")

    def _enum(self, own: Schema) -> Type | None:
        members = own["enum"]
        forms = set(map(type, members))
        if forms == {str} and max(map(len, members)) <= _LONGEST:
            self._spend(sum(map(len, members)) // 40)
            return EnumType(tuple(dict.fromkeys(map(compose, own.pop("enum")))))
        if forms == {int} and max(map(abs, members)) < 10**_MOST_DIGITS:
            return EnumType(tuple(dict.fromkeys(own.pop("enum"))))
        own["enum"] = _cut(dump_json(members[:20])[1:-1])
        if forms == {bool} or forms == {str}:
            return BOOL if forms == {bool} else TEXT
        if forms and forms <= {int, float, Decimal}:
            return REAL
        raise NoType("its values are not of one type")

    def _array(self, own: Schema, path: tuple[int, ...], notes: list[str]) -> Type:
        least, most = (_length(own, word) for word in ("minItems", "maxItems"))
        if most is not None and (least or 0) > most:
            raise NoType("no length fits it")
        items, first = own.pop("items", True), own.pop("prefixItems", None)
        if isinstance(first, list) and first:  # A tuple.
            closed = items is False or (most is not None and most <= len(first))
            if not closed or any(each != first[0] for each in first):
                raise NoType("its items differ by position")
            items, most = first[0], len(first) if most is None else min(most, len(first))
            if (least or 0) > most:
                raise NoType("no length fits it")
        about_items: list[str] = []
        item, nullable = self._type(items, path, about_items)
        if nullable:
            raise NoType("its items may be null")
        notes += (f"Each item: {note}" for note in about_items)
        unbounded = not least and most is None
        if own.get("uniqueItems") is True and isinstance(item, EnumType) and unbounded:
            del own["uniqueItems"]
            return SetType(item)
        if most is not None and (least or 0) == most:
            return SeqType(item, most)
        return SeqType(item, None, least or 0, most)

    def _record(self, own: Schema, path: tuple[int, ...]) -> Type:
        properties, listed = own.pop("properties", None), own.pop("required", [])
        if not isinstance(properties, dict) or not properties:
            raise NoType("it is an object with no named fields")
        listed = listed if isinstance(listed, list) else []
        self._spend(len(listed) + len(properties))
        required = {name for name in listed if isinstance(name, str)}
        fields, left_out = [], []
        for name, schema in properties.items():
            try:
                if len(name) > _LONGEST or not is_declarable(name):
                    raise NoType("a rule file cannot write its name")
                fields.append(self.field(name, schema, name in required, path))
            except NoType as error:
                left_out.append(f"{named(name)} is left out, since {error}.")
        left_out += [
            f"{named(name)} is left out, since it is required but may be anything."
            for name in sorted(required - properties.keys())
        ]
        if not fields:
            raise NoType(f"none of its fields can be declared. {left_out[0][:-1]}")
        if own.get("additionalProperties") is True:
            del own["additionalProperties"]
        return DraftedRecord(tuple(fields), left_out)


def _with_enum(schema: Schema) -> Schema:
    """A `const` is an enum of one member."""
    if "const" not in schema:
        return schema
    own = dict(schema)
    only, listed = own.pop("const"), own.get("enum")
    return own | {"enum": [] if isinstance(listed, list) and only not in listed else [only]}


def _type_names(spelt: object) -> set[str]:
    names = {str(name) for name in (spelt if isinstance(spelt, list) else [spelt])}
    return names | {"integer"} if "number" in names else names


def _is_a(member: object, name: object) -> bool:
    """Whether a `type` lets an enum's member through. One that is not known lets all."""
    return type(member) in _FORMS.get(str(name), [type(member)])


def _allows_null(own: Schema) -> bool:
    listed = own.get("enum")
    return own.get("nullable") is True or (isinstance(listed, list) and None in listed)


def _length(own: Schema, word: str) -> int | None:
    usable = type(own.get(word)) is int and 0 <= own[word] <= MAX_TERMS
    return own.pop(word) if usable else None


def _exact(value: object) -> Number | None:
    """A number that is short enough for a rule file."""
    with suppress(ArithmeticError):
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            _, digits, exponent = Decimal(str(value)).as_tuple()
            return exact(value) if len(digits) + abs(int(exponent)) < _MOST_DIGITS else None
    return None


def _number(own: Schema, *, whole: bool) -> Type:
    kind = NumberType(whole)
    places = _PLACES.get(Fraction(_exact(own.get("multipleOf")) or 0))
    if places is not None:
        del own["multipleOf"]
        kind = kind if whole else DecimalType(whole=False, digits=places)
    scale = kind.scale if whole or places is not None else None
    low = _lower_end(own, "minimum", "exclusiveMinimum", 1, scale)
    high = _lower_end(own, "maximum", "exclusiveMaximum", -1, scale)
    if low is not None and high is not None and low > high:
        raise NoType("no number fits it")
    return replace(kind, low=low, high=high)


def _lower_end(
    own: Schema, closed: str, opened: str, sign: int, scale: int | None
) -> Number | None:
    """With the sign -1, the upper end. A real's range holds its end, so an open one is noted."""
    ends: list[Number] = []
    if (end := _exact(own.get(closed))) is not None:
        del own[closed]
        ends.append(Fraction(math.ceil(sign * end * scale), scale) if scale else sign * end)
    if (end := _exact(own.get(opened))) is not None:
        if scale:
            del own[opened]
        ends.append(Fraction(math.floor(sign * end * scale) + 1, scale) if scale else sign * end)
    return simplest(Fraction(sign * max(ends))) if ends else None
