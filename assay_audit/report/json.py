"""An assessment as JSON, and the JSON Schema of that."""

from collections.abc import Iterator
from types import GenericAlias
from typing import Any, cast

from pydantic import ConfigDict, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema
from pydantic_core import to_json as encode

from assay_audit.core.results import Assessment
from assay_audit.core.runs import Overview


def to_json(assessment: Assessment | Overview) -> bytes:
    """Strict JSON in UTF-8. A number that is not finite is null."""
    plain = TypeAdapter(type(assessment)).dump_python(assessment)
    return b"".join([*_laid_out(plain, b"\n"), b"\n"])


def _laid_out(value: object, newline: bytes) -> Iterator[bytes]:
    """Indent objects, but keep a list of plain values, which may hold millions, on one line."""
    inner = newline + b"  "
    if isinstance(value, dict) and value:
        for position, (key, item) in enumerate(value.items()):
            yield (b"," if position else b"{") + inner + encode(key) + b": "
            yield from _laid_out(item, inner)
        yield newline + b"}"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        flat = not any(isinstance(field, list | dict) for field in value[0].values())
        for position, item in enumerate(value):
            yield (b"," if position else b"[") + inner
            yield from [_on_one_line(item)] if flat else _laid_out(item, inner)
        yield newline + b"]"
    else:
        yield _on_one_line(value)


def _on_one_line(value: object) -> bytes:
    return encode(value, inf_nan_mode="null", fallback=lambda numpy_scalar: numpy_scalar.item())


class _NullableNumbers(GenerateJsonSchema):
    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return {"type": ["number", "null"]}


def result_schema(kind: type = Assessment) -> dict[str, Any]:
    # pydantic accepts a configuration for a list of dataclasses, but not for one alone.
    adapter: TypeAdapter[Any] = TypeAdapter(
        cast(Any, GenericAlias(list, kind)), config=ConfigDict(use_attribute_docstrings=True)
    )
    schema = adapter.json_schema(mode="serialization", schema_generator=_NullableNumbers)
    parts = schema["$defs"]
    root = parts.pop(kind.__name__)
    return {"$schema": GenerateJsonSchema.schema_dialect, **root, "$defs": parts}
