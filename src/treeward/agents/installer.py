"""What `treeward setup` and `treeward doctor` need from each host."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from types import MappingProxyType

from treeward.agents import registry


class Status(Enum):
    MISSING = auto()
    OUTDATED = auto()
    CURRENT = auto()


class Installer(ABC):
    """A subclass's docstring is the help of `treeward setup HOST`."""

    flags: Mapping[str, str] = MappingProxyType({})  # each with its help

    def __init__(self, **given: bool) -> None:
        """`given` has the flags' values. One that is left out is off."""
        self.given = {flag for flag, is_on in given.items() if is_on}

    @abstractmethod
    def add(self) -> Iterator[str]:
        """Install the guard, or bring it up to date. Yields messages, as `remove` does."""

    @abstractmethod
    def remove(self) -> Iterator[str]: ...

    @abstractmethod
    def status(self) -> Status: ...


def installer_of(host: str) -> type[Installer]:
    found: type[Installer] = registry.HOSTS[host].load("install").Installer
    return found
