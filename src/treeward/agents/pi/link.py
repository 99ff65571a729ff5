"""Lines of JSON between the shim and this process.

    shim to child:  {"request": ID, "method": NAME, "arguments": {...}}   {"answer": ID, "value" or "error"}
    child to shim:  {"reply": ID, "value" or "error"}                     {"ask": ID, "during": ID, ...}
                    {"tell": NAME, "arguments": {...}}

Requests run one at a time and in order, except that one steps aside while it waits for the shim or for a
slow program. An open dialog therefore holds up neither a check nor a shutdown.
"""

import contextlib
import itertools
import json
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from treeward import text
from treeward.errors import TreewardError

TICK = 1.0  # seconds


class Link:
    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._questions: dict[int, queue.SimpleQueue[dict[str, Any]]] = {}
        self._numbers = itertools.count()
        self._current = threading.local()
        self._in_dialog = False

    def serve(self, handle: Callable[[str, dict[str, Any]], object], tick: Callable[[], None]) -> NoReturn:
        """Answer requests until Pi goes away, then exit at once, whatever is under way."""
        threading.excepthook = _crash
        threading.Thread(target=self._dispatch, args=(handle, tick), daemon=True).start()
        with contextlib.suppress(ConnectionError):
            for line in sys.stdin.buffer:
                message = json.loads(line)
                inbox = self._questions.pop(message["answer"]) if "answer" in message else self._requests
                inbox.put(message)
        os._exit(0)

    def _dispatch(self, handle: Callable[[str, dict[str, Any]], object], tick: Callable[[], None]) -> None:
        while True:
            try:
                request = self._requests.get(timeout=TICK)
            except queue.Empty:
                with self._turn:
                    tick()
            else:
                self._turn.acquire()  # here, so that requests start in the order in which they came
                threading.Thread(target=self._run, args=(handle, request), daemon=True).start()

    def _run(self, handle: Callable[[str, dict[str, Any]], object], request: dict[str, Any]) -> None:
        self._current.request = request["request"]
        try:
            outcome = {"value": handle(request["method"], request["arguments"])}
        except (TreewardError, OSError) as error:
            outcome = {"error": str(error)}
        except Exception as error:
            outcome = {"error": f"the guard failed, so nothing was allowed: {text.printable(repr(error))}"}
        _send({"reply": request["request"], **outcome})
        self._turn.release()

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """Let other requests run. The session may not be touched inside, and may have changed after."""
        self._turn.release()
        try:
            yield
        finally:
            self._turn.acquire()

    def ask(self, method: str, **arguments: object) -> Any:
        """Have the shim find something out, stepping aside until it has."""
        number = next(self._numbers)
        answers = self._questions[number] = queue.SimpleQueue()
        _send({"ask": number, "during": self._current.request, "method": method, "arguments": arguments})
        with self.aside():
            answer = answers.get()
        if "error" in answer:
            raise TreewardError(text.printable(answer["error"]))
        return answer.get("value")

    def tell(self, method: str, **arguments: object) -> None:
        _send({"tell": method, "arguments": arguments})

    def notify(self, message: str, level: str = "info") -> None:
        self.tell("notify", message="\n".join(map(text.printable, message.split("\n"))), level=level)

    def announce_wait(self, holder: str) -> None:
        self.ask("waiting", message=f"Waiting, since {text.printable(holder)}")

    def pause(self, seconds: float) -> None:
        """A pause in a wait. Raises once the person has stopped it."""
        with self.aside():
            time.sleep(seconds)
        if self.ask("cancelled"):
            raise TreewardError("the user stopped the wait for the other writer")

    def require_person(self, action: str) -> None:
        """Pi lets an RPC client answer dialogs, and that may be a program."""
        if self.ask("mode") != "tui":
            raise TreewardError(f"{action} needs a person to confirm it in Pi's terminal UI")

    def confirm(self, action: str, question: str, details: list[str]) -> None:
        """Return only if a person says yes now."""
        self.require_person(action)
        if self._in_dialog:
            raise TreewardError("another confirmation is open; try again once it is answered")
        self._in_dialog = True
        try:
            confirmed = self.ask("confirm", question="\n".join(map(text.printable, [question, *details])))
        finally:
            self._in_dialog = False
        if confirmed is not True:
            raise TreewardError(f"{action} was not confirmed; nothing was changed")


def _send(message: dict[str, object]) -> None:
    data = json.dumps(message).encode() + b"\n"
    while data:
        data = data[os.write(1, data) :]


def _crash(failure: threading.ExceptHookArgs) -> NoReturn:
    # Without this thread no request would be answered. The shim reports our last line.
    with contextlib.suppress(OSError):
        os.write(2, ascii(failure.exc_value).encode() + b"\n")
    os._exit(1)
