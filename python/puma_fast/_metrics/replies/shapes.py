"""Whether a parsed reply has the fields that were asked for."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

from puma_fast._messages import InputError, InputTypeError, argument, keyword, show, show_some
from puma_fast._metrics.replies.formats import need

Check = Callable[[Any], str | None]
"""From a value to what is wrong with it, if anything."""


def field_names(required: Any) -> list[str] | None:
    if required is None:
        return None
    listed = isinstance(required, Iterable) and not isinstance(required, str | Mapping)
    names = list(required) if listed else [required]
    if not all(isinstance(name, str) for name in names):
        raise InputTypeError(
            f"{argument('required')} is {show(required)}; pass a list of field names, or use "
            f"{keyword('schema')} for types."
        )
    return names


def shape_check(required: list[str] | None, schema: Any, *, table: bool) -> Check:
    """With neither `required` nor `schema`, any object or list will do."""
    if required is None:
        return _is_structure if schema is None else _schema_check(schema)
    fields = _fields_check(required, table)
    if schema is None:
        return fields
    fits = _schema_check(schema)
    return lambda value: fields(value) or fits(value)


def _is_structure(value: Any) -> str | None:
    kind = type(value)
    return None if kind is dict or kind is list else f"{show(value)} is not an object or a list"


def _fields_check(names: list[str], table: bool) -> Check:
    wanted = set(names)

    def check(value: Any) -> str | None:
        fields = value[0] if table else value
        if type(fields) is not dict:
            return f"{show(value)} is not an object"
        if fields.keys() >= wanted:
            return None
        return f"lacks {show_some([name for name in names if name not in fields])}"

    return check


def _frozen(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_frozen, value))
    return isinstance(value, bool), value


def _schema_check(schema: Any) -> Check:
    if not isinstance(schema, Mapping):
        raise InputTypeError(
            f"{argument('schema')} is {show(schema)}; pass a JSON Schema as a dict, "
            "such as json.load(file) or Model.model_json_schema() gives."
        )
    jsonschema = need("jsonschema", keyword("schema"))
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    def unique_items(validator: Any, unique: bool, value: Any, _: Any) -> Iterator[Any]:
        # jsonschema compares all pairs of objects, which takes hours on a long list.
        if unique and isinstance(value, list) and len(set(map(_frozen, value))) < len(value):
            yield jsonschema.ValidationError("the list has repeated items")

    schema = dict(schema)
    draft = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        draft.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise InputError(
            f"{argument('schema')} is not valid at {error.json_path}: {error.message}."
        ) from None
    schema.pop("$schema", None)  # Or a reference to the root would bring the plain draft back.
    # Without a registry of its own, a validator downloads the references that it cannot find.
    validator = jsonschema.validators.extend(draft, {"uniqueItems": unique_items})(
        schema, registry=Registry()
    )

    def check(value: Any) -> str | None:
        try:
            error = next(validator.iter_errors(value), None)
        except Unresolvable as unknown:
            raise InputError(
                f"{argument('schema')} refers to {show(unknown.ref)}, which is not inside it. "
                "References are never fetched; copy that schema into $defs."
            ) from None
        except (ArithmeticError, RecursionError, ValueError) as failure:
            return f"the schema cannot be applied: {failure}"
        if error is None:
            return None
        message = f"{error.json_path}: {error.message}"
        return message if len(message) <= 200 else f"{message[:100]}...{message[-97:]}"

    return check
