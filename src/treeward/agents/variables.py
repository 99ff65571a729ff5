"""Looking at a host as it will see itself. Its variables say where its settings and conversations are."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def applied(variables: Mapping[str, str | None]) -> Iterator[None]:
    """Put them over this process's for the block. None unsets one."""
    before = {name: os.environ.get(name) for name in variables}
    _set(variables)
    try:
        yield
    finally:
        _set(before)


def _set(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
