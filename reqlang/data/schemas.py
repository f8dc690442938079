"""Declarations as a JSON Schema (2020-12). A scalar type gives its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from reqlang.data.flatten import Tables
from reqlang.language.types import Field, GivenRow, RankingType, RecordType, SeqType, SetType, Type


@dataclass(frozen=True)
class Schemas:
    tables: Tables  # A `row of` one of these lists its keys.
    strict: bool  # An object has all its declared keys, and no others.

    def of_outputs(self, outputs: Sequence[Field]) -> dict[str, Any]:
        return self._field(outputs[0]) if len(outputs) == 1 else self.of_record(outputs)

    def of_record(self, fields: Sequence[Field]) -> dict[str, Any]:
        schema: dict[str, Any] = {
            "type": "object",
            "properties": {field.name: self._field(field) for field in fields},
            "required": [field.name for field in fields if self.strict or not field.optional],
        }
        return schema | {"additionalProperties": False} if self.strict else schema

    def _field(self, field: Field) -> dict[str, Any]:
        schema = self._type(field.type)
        return {"anyOf": [schema, {"type": "null"}]} if field.optional else schema

    def _type(self, kind: Type) -> dict[str, Any]:
        if isinstance(kind, RecordType):
            return self.of_record(kind.fields)
        if isinstance(kind, GivenRow):
            keys = self.tables.get(kind.name)
            return kind.key.json_schema() if keys is None else kind.key.json_enum(keys.members)
        if not isinstance(kind, SetType | SeqType):
            return kind.json_schema()
        schema: dict[str, Any] = {"type": "array", "items": self._type(kind.item)}
        if isinstance(kind, SeqType):
            if least := kind.bounds[0]:
                schema["minItems"] = least
            if kind.length is not None or kind.most is not None:
                schema["maxItems"] = kind.bounds[1]
        return schema | {"uniqueItems": True} if isinstance(kind, RankingType) else schema
