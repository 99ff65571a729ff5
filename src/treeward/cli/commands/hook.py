"""Answer one of an agent's hook events, given as JSON on stdin. `treeward setup` installs this."""

import _signal  # type: ignore[import-not-found]  # `signal` would add 0.4 ms to every hook
import sys

from treeward.agents import callers, registry
from treeward.agents.hooks import events
from treeward.errors import TreewardError
from treeward.guard.keeper import client

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse

HOSTS = [name for name, host in registry.HOSTS.items() if host.hooked]
DEADLINE = 8.0
MAX_INPUT = 16 << 20


class _Late(BaseException):
    """Not an Exception, so that no handler on the way up can swallow it."""


def configure(parser: "argparse.ArgumentParser") -> None:
    parser.add_argument("host", choices=HOSTS)
    meaning = "refuse after this long (default: 8)"
    parser.add_argument("--deadline", type=float, default=DEADLINE, metavar="SECONDS", help=meaning)


def run(arguments: "argparse.Namespace") -> int:
    if not 0 < arguments.deadline <= 3600:
        raise TreewardError("--deadline must be above 0 and at most 3600")
    return _respond(arguments.host, arguments.deadline)


def shortcut(argv: list[str]) -> int | None:
    return _respond(argv[0], DEADLINE) if len(argv) == 1 and argv[0] in HOSTS else None


def _respond(host: str, deadline: float) -> int:
    """Hosts let a write through when a hook fails, so here every failure becomes a refusal."""
    adapter = callers.adapter_of(host)
    event_name = "PreToolUse"  # assume the event that must be refused, until it has been read
    _signal.signal(_signal.SIGALRM, _time_out)
    try:
        try:
            _signal.setitimer(_signal.ITIMER_REAL, deadline)
            fields = events.decode(_read())
            borrower = callers.adapter_for(fields) if host == callers.LENDER else None
            adapter = borrower or adapter
            event = adapter(fields)
            event.borrowed = bool(borrower)
            event_name = event.name
            if event_name in registry.HOSTS[host].slow_events:
                _signal.setitimer(_signal.ITIMER_REAL, 0)
            off = event_name == "PreToolUse" and adapter.switched_off()
            answer = None if off else event.answer()
        finally:
            _signal.setitimer(_signal.ITIMER_REAL, 0)
    except (Exception, _Late) as error:
        if event_name != "PreToolUse":
            # Blocking a prompt or a start would leave the user no way to work, and neither one writes.
            raise TreewardError(f"treeward: {_explain(error)}") from None
        answer = None if adapter.switched_off() else adapter.denial(_refusal(error, host))
    _emit(answer)
    return 0


def _time_out(*_: object) -> None:
    raise _Late("the guard took too long to answer")


def _read() -> bytes:
    content = sys.stdin.buffer.read(MAX_INPUT + 1)
    if len(content) > MAX_INPUT:
        raise client.Refused("the call is larger than 16 MiB; make it in smaller parts")
    return content


def _refusal(error: BaseException, host: str) -> str:
    if isinstance(error, client.Refused):
        return str(error)
    return (
        f"this call could not be checked, so it is refused: {_explain(error)}. If that keeps happening, the "
        f"user can restart the agent, or remove the guard with `treeward setup {host} --remove`."
    )


def _explain(error: BaseException) -> str:
    expected = isinstance(error, (TreewardError, OSError, _Late))
    return str(error) if expected else f"{type(error).__name__}: {error}"


def _emit(answer: dict[str, object] | str | None) -> None:
    if answer is None:
        return
    from treeward.cli import output  # an allowed call prints nothing, and need not load this

    if isinstance(answer, str):
        output.emit_path(answer)
    else:
        output.emit_json(answer)
