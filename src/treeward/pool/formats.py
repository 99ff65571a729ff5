"""Reading and writing stored JSON. A NamedTuple's annotations say what its file may hold."""

import json
from collections.abc import Callable
from enum import StrEnum
from types import UnionType
from typing import Any, TypeVar

from treeward import text
from treeward.errors import TreewardError
from treeward.process.identity import Identity

Shape = TypeVar("Shape")
Fields = dict[str, Any]
_PLAIN = (str, int, bool)


class Unreadable(TreewardError):
    def __init__(self, source: str, advice: str = "") -> None:
        super().__init__(f"{text.short_path(source)} is unreadable{advice}")


class TooNew(TreewardError):
    """The file is intact, so it must not be taken for a lost one."""


class _Unknown(Exception):
    """Its arguments are the fields, or the word, that this release does not know."""


def load(
    shape: type[Shape],
    content: bytes,
    source: str,
    newest: int,
    upgrade: Callable[[Fields, int], Fields] = lambda fields, version: fields,
) -> Shape:
    """`upgrade` gives the fields of any version the newest form. Raises Unreadable or TooNew."""
    version, fields = parse(content, source, newest)
    try:
        found: Shape = _typed(shape, upgrade(fields, version))
    except (TypeError, ValueError, LookupError, AttributeError):
        raise Unreadable(source) from None
    except _Unknown as unknown:
        raise TooNew(
            f"{text.short_path(source)} is from a newer treeward; this one does not know "
            f"{text.some(sorted(unknown.args))}. Upgrade treeward."
        ) from None
    return found


def parse(content: bytes, source: str, newest: int) -> tuple[int, Fields]:
    """The version of a stored file, and its other fields."""
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError):
        fields = None
    version = fields.pop("version", None) if isinstance(fields, dict) else None
    if not isinstance(fields, dict) or type(version) is not int or version < 1:
        raise Unreadable(source)
    if version > newest:
        raise TooNew(
            f"{text.short_path(source)} has format version {version}, from a newer treeward; "
            f"this one reads up to version {newest}. Upgrade treeward."
        )
    return version, fields


def dump(value: Any, version: int) -> bytes:
    """`value` is a NamedTuple, or its fields."""
    return json.dumps({"version": version, **_plain(value)}).encode()


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict") and not isinstance(value, Identity):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        return list(map(_plain, value))
    return value


def _typed(shape: Any, value: Any) -> Any:
    if type(value) is shape or shape is Any:
        return value
    if isinstance(shape, UnionType):  # always with None
        return None if value is None else _typed(shape.__args__[0], value)
    if container := getattr(shape, "__origin__", None):
        return _contents(container, shape.__args__[-1], value)
    if shape is Identity:
        if list(map(type, value)) != list(Identity.__annotations__.values()) or Identity(*value).pid < 1:
            raise ValueError(value)
        return Identity(*value)
    if issubclass(shape, StrEnum) and isinstance(value, str):
        if value not in list(shape):
            raise _Unknown(value)
        return shape(value)
    if issubclass(shape, tuple) and isinstance(value, dict):
        shapes = shape.__annotations__
        if unknown := value.keys() - shapes:
            raise _Unknown(*unknown)
        return shape(**{name: _typed(shapes[name], each) for name, each in value.items()})
    raise TypeError(value)


def _contents(container: type, shape: Any, value: Any) -> Any:
    if not isinstance(value, container):
        raise TypeError(value)
    items: Any = value.values() if isinstance(value, dict) else value
    if shape in _PLAIN and set(map(type, items)) <= {shape}:  # there may be many thousands
        return value
    typed = [_typed(shape, each) for each in items]
    return dict(zip(value, typed, strict=True)) if isinstance(value, dict) else typed
