"""Holds request bodies to the types in the vendors' own SDKs, and refuses unknown fields.

Usage: check_requests.py FORMAT < BODIES, with one JSON body on each line.
It prints a line for each fault, and then exits with 1.

The SDKs' request types are TypedDicts, which they do not check when they run. Pydantic would
check their `Iterable` fields only when those are read, so the types are walked here.
"""

import json
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
)

from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from typing_extensions import (
    TypeAliasType,
    get_type_hints,
    is_typeddict,
)

REQUEST_TYPES: dict[str, Any] = {
    "anthropic_messages": MessageCreateParamsStreaming,
    "chat_completions": CompletionCreateParamsStreaming,
    "responses": ResponseCreateParamsStreaming,
}
SCALARS: dict[Any, tuple[type, ...]] = {
    str: (str,),
    bool: (bool,),
    int: (int,),
    float: (int, float),
    NoneType: (NoneType,),
}


def faults(value: object, kind: Any, path: str) -> list[str]:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is object or kind is Any:
        return []
    if isinstance(kind, TypeAliasType):
        return faults(value, kind.__value__, path)
    if origin in (Annotated, Required, NotRequired):
        return faults(value, arguments[0], path)
    if origin in (Union, UnionType):
        return union_faults(value, arguments, path)
    if origin is Literal and value in arguments:
        return []
    if is_typeddict(kind) and isinstance(value, dict):
        return object_faults(value, kind, path)
    if origin in (dict, Mapping) and isinstance(value, dict):
        entries = value.items()
        return [f for k, v in entries for f in faults(v, arguments[1], f"{path}.{k}")]
    if is_list_type(origin) and isinstance(value, list):
        items = enumerate(value)
        return [f for i, v in items for f in faults(v, arguments[0], f"{path}[{i}]")]
    if origin is None and type(value) in SCALARS.get(kind, ()):
        return []
    return [f"{path}: {json.dumps(value)[:60]} is not allowed"]


def is_list_type(origin: Any) -> bool:
    is_iterable = isinstance(origin, type) and issubclass(origin, Iterable)
    return is_iterable and not issubclass(origin, Mapping)


def union_faults(value: object, members: tuple[Any, ...], path: str) -> list[str]:
    """The faults under the member that comes closest, which is none if one fits."""

    def distance(found: list[str]) -> tuple[bool, int]:
        other_kind = (f"{path}:", f"{path}.type:", f"{path}.role:")
        return any(fault.startswith(other_kind) for fault in found), len(found)

    return min((faults(value, member, path) for member in members), key=distance)


def object_faults(value: dict[str, object], kind: Any, path: str) -> list[str]:
    found = []
    for name, field in fields_of(kind).items():
        if name in value:
            found += faults(value[name], field, f"{path}.{name}")
        elif get_origin(field) is Required:
            found.append(f"{path}.{name}: is missing")
    unknown = sorted(value.keys() - fields_of(kind).keys())
    return found + [f"{path}.{name}: is unknown" for name in unknown]


@cache
def fields_of(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def main() -> int:
    kind = REQUEST_TYPES[sys.argv[1]]
    found = []
    for number, line in enumerate(sys.stdin):
        found += faults(json.loads(line), kind, f"request[{number}]")
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
