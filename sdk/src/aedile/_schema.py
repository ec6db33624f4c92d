"""From type annotations to JSON Schema."""

import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

Schema = dict[str, Any]

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def of_parameters(function: Callable[..., object]) -> Schema:
    """The schema of an object that holds the function's arguments, apart from `ctx`."""
    hints = get_type_hints(function, include_extras=True)
    properties, required = {}, []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{function.__name__}: {name} must be a parameter that can be given by name")
        if name == "ctx":
            continue
        if name not in hints:
            raise TypeError(f"{function.__name__}: {name} needs a type annotation")
        properties[name] = of_type(hints[name])
        if parameter.default is parameter.empty:
            required.append(name)
        elif parameter.default is not None:
            properties[name]["default"] = parameter.default
    return _object(properties, required)


def of_type(kind: Any, enclosing: tuple[object, ...] = ()) -> Schema:
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if kind in enclosing:
        raise TypeError(f"{kind.__name__} contains itself, which a schema here cannot")
    if origin is Annotated:
        notes = " ".join(note for note in arguments[1:] if isinstance(note, str))
        return of_type(arguments[0], enclosing) | ({"description": notes} if notes else {})
    if origin in (Required, NotRequired):
        return of_type(arguments[0], enclosing)
    if origin in (Union, types.UnionType):
        return {"anyOf": [of_type(argument, enclosing) for argument in arguments]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin in (Any, object):
        return {}
    if origin in _SCALARS:
        return {"type": _SCALARS[origin]}
    if origin in (list, Sequence):
        return {"type": "array", "items": of_type(arguments[0] if arguments else Any, enclosing)}
    if origin in (dict, Mapping) and arguments[:1] in ((), (str,)):
        values = of_type(arguments[1] if arguments else Any, enclosing)
        return {"type": "object", "additionalProperties": values}
    if is_typeddict(kind):
        hints = get_type_hints(kind, include_extras=True)
        properties = {name: of_type(hint, (*enclosing, kind)) for name, hint in hints.items()}
        return _object(properties, [name for name, hint in hints.items() if _is_required(kind, name, hint)])
    raise TypeError(f"{kind!r} is not JSON: use str, int, float, bool, list, dict, Literal or a TypedDict")


def _is_required(typed_dict: Any, name: str, hint: Any) -> bool:
    # Under deferred annotations, `__required_keys__` does not see these two marks.
    mark = get_origin(hint)
    return mark is Required or (mark is not NotRequired and name in typed_dict.__required_keys__)


def _object(properties: dict[str, Schema], required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
