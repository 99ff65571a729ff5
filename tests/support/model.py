"""A scripted model. It speaks Responses to Codex, Google's API to Gemini CLI, and Messages to the rest."""

import contextlib
import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support import wait_until


def tool(name, /, **arguments):
    """A call of one host's own tool. For Codex's apply_patch, give `input=` the patch."""
    return lambda host: (name, arguments)


def write_file(path, content="written\n"):
    """A call of whichever tool the host creates files with."""
    added = "".join(f"+{line}\n" for line in content.splitlines())
    patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"
    return lambda host: {
        "pi": ("write", {"path": str(path), "content": content}),
        "claude-code": ("Write", {"file_path": str(path), "content": content}),
        "codex": ("apply_patch", {"input": patch}),
        "opencode": ("write", {"filePath": str(path), "content": content}),
        "gemini": ("write_file", {"file_path": str(path), "content": content}),
        "copilot": ("create", {"path": str(path), "file_text": content}),
    }[host]


def shell(command):
    """A call of whichever tool the host runs commands with."""
    return lambda host: {
        "pi": ("bash", {"command": command}),
        "claude-code": ("Bash", {"command": command}),
        "codex": ("exec_command", {"cmd": command}),
        "opencode": ("bash", {"command": command, "description": "run"}),
        "gemini": ("run_shell_command", {"command": command}),
        "copilot": ("bash", {"command": command, "description": "run"}),
    }[host]


def delegate(prompt):
    """A call that gives a subagent a task, and waits for it. Pi and Codex have no such call."""
    task = {"prompt": prompt, "description": "work"}
    return lambda host: {
        "claude-code": ("Agent", {**task, "subagent_type": "general-purpose", "run_in_background": False}),
        "opencode": ("task", {**task, "subagent_type": "general"}),
        "gemini": ("invoke_agent", {"prompt": prompt, "agent_name": "generalist"}),
        "copilot": ("task", {**task, "name": "worker", "agent_type": "general-purpose", "mode": "sync"}),
    }[host]


class Hold:
    """A step that keeps the model's reply back, and so the agent in mid-turn, until `release`."""

    def __init__(self):
        self.reached, self.released = threading.Event(), threading.Event()

    def wait(self):
        assert self.reached.wait(60), "the agent never reached the hold"

    def release(self):
        self.released.set()


class Limit(Exception):
    """A step at which the model's provider says, in its own terms, that the user's usage is spent."""

    WORDS = "You have reached your usage limit"

    def reply(self, host):
        """The status and the body. Each is one that the host does not try again."""
        error = {"message": self.WORDS, "type": "usage_limit_reached" if host == "codex" else "billing_error"}
        if host == "gemini":
            return 400, {"error": {**error, "code": 400, "status": "FAILED_PRECONDITION"}}
        return 429 if host == "codex" else 400, {"type": "error", "error": error}


class DailyQuota(Limit):
    """The kind of limit at which Gemini asks its user what to do."""

    def reply(self, host):
        spent = {
            "@type": "type.googleapis.com/google.rpc.QuotaFailure",
            "violations": [{"quotaId": "PerDay"}],
        }
        return 429, {"error": {"message": self.WORDS, "code": 429, "details": [spent]}}


class Result(NamedTuple):
    text: str
    failed: bool  # Codex does not say, so there it is always False


class Script:
    """The model's turns in answer to any prompt that contains `prompt`. It ends by saying `last_words`."""

    def __init__(self, number, steps):
        self.prompt, self.last_words = f"script-{number}-go", f"script-{number}-done"
        self.requests = []  # the JSON bodies that the host sent for this script
        self.finished = threading.Event()
        self._number, self._steps, self._results = number, steps, {}

    @property
    def results(self):
        """What the host has reported for each call so far, in the script's order."""
        return [self._results[name] for name in sorted(self._results)]

    def wait(self):
        """Wait until the model has had its last turn, and return the results."""
        wait_until(self.finished.is_set)
        return self.results

    def next_calls(self, host, request):
        self.requests.append(request)
        prefix = f"call_{self._number}_"
        self._results |= {name: result for name, result in _results(request) if name.startswith(prefix)}
        for at, step in enumerate(self._steps):
            if isinstance(step, Hold):
                step.reached.set()
                step.released.wait()
            elif isinstance(step, Limit):
                raise step
            elif f"{prefix}{at:03}_000" not in self._results:
                calls = step if isinstance(step, list) else [step]
                return [(f"{prefix}{at:03}_{n:03}", *call(host)) for n, call in enumerate(calls)]
        self.finished.set()
        return []

    def release_holds(self):
        for step in self._steps:
            if isinstance(step, Hold):
                step.release()


class Model(ThreadingHTTPServer):
    """Serves scripts on a listening socket. The first part of a request's path names the host."""

    def __init__(self, listener):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url = "http://{}:{}".format(*listener.getsockname())
        self.requests = []  # every JSON body, scripted or not
        self.answers_gemini_asides = False  # such as which model to use
        self._scripts = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *steps):
        """Each step is a call, a list of calls made in one turn, a Hold or a Limit."""
        self._scripts.append(Script(len(self._scripts), steps))
        return self._scripts[-1]

    def reply(self, host, request):
        """The calls to make, or else the words to say."""
        self.requests.append(request)
        numbers = re.findall(r"script-(\d+)-go", " ".join(_user_texts(request)))
        if not numbers or _is_aside(request):
            return [], "ok"
        script = self._scripts[int(numbers[-1])]
        return script.next_calls(host, request), script.last_words

    def conversation(self, script):
        """All that the user had said when the host first asked about the script, as one text."""
        return "\n".join(_user_texts(script.requests[0]))

    def close(self):
        for script in self._scripts:
            script.release_holds()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        if path.endswith(":generateContent") and self.server.answers_gemini_asides:
            self._send(200, "application/json", json.dumps(_gemini_reply([], "{}")))
            return
        if not path.endswith(("/messages", "/responses", ":streamGenerateContent")):
            self.send_error(404)
            return
        host = path.split("/")[1]
        try:
            calls, words = self.server.reply(host, json.loads(body))
        except Limit as limit:
            status, error = limit.reply(host)
            self._send(status, "application/json", json.dumps(error))
            return
        events = (_responses_events if path.endswith("/responses") else _messages_events)(calls, words)
        stream = "".join(
            f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in events
        )
        if host == "gemini":
            stream = f"data: {json.dumps(_gemini_reply(calls, words))}\n\n"
        self._send(200, "text/event-stream", stream)

    def _send(self, status, kind, body):
        with contextlib.suppress(ConnectionError):  # the agent was killed or cancelled during a hold
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


def _items(request):
    return request.get("messages") or request.get("input") or request.get("contents") or []


def _is_aside(request):
    """Hosts also ask for titles and summaries, in conversations of their own that quote the prompt.

    Those offer no tools, or ask for JSON. Codex's offer tools, and would run a script's calls a second time.
    """
    offers_tools = any(part.get("tools") for part in (request, *_items(request)))
    return not offers_tools or any("format" in request.get(key, {}) for key in ("text", "output_config"))


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", "") for block in content or [])


def _user_texts(request):
    # A Codex subagent gets its task as a message from its parent.
    tasks = [json.dumps(item) for item in _items(request) if "NEW_TASK" in str(item) and "author" in item]
    said = [
        item.get("content") or item.get("parts") for item in _items(request) if item.get("role") == "user"
    ]
    return [*map(_text, said), *tasks]


def _results(request):
    for item in _items(request):
        if item.get("type", "").endswith("_call_output"):
            yield item["call_id"], Result(_text(item["output"]), False)
        elif "parts" in item:
            for answer in filter(None, (part.get("functionResponse") for part in item["parts"])):
                said = answer["response"]
                name = re.search(r"call_\d+_\d+_\d+|$", answer["id"])[0]
                yield name, Result("\n".join(map(str, said.values())), "error" in said)
        elif isinstance(item.get("content"), list):
            for block in item["content"]:
                if block.get("type") == "tool_result":
                    yield (
                        block["tool_use_id"],
                        Result(_text(block.get("content")), bool(block.get("is_error"))),
                    )


def _messages_events(calls, words):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{_unique()}", "type": "message", "role": "assistant", "model": "scripted"}
    yield "message_start", {"message": {**message, "content": [], "usage": usage}}
    blocks = [
        (
            {"type": "tool_use", "id": call_id, "name": name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
        )
        for call_id, name, arguments in calls
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": words})]
    for index, (block, delta) in enumerate(blocks):
        yield "content_block_start", {"index": index, "content_block": block}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    yield "message_delta", {"delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage}
    yield "message_stop", {}


def _responses_events(calls, words):
    response = {"id": f"resp_{_unique()}"}
    yield "response.created", {"response": response}
    items = [
        {"type": "custom_tool_call", "call_id": call_id, "name": name, "input": arguments["input"]}
        if name == "apply_patch"
        else {"type": "function_call", "call_id": call_id, **_named(name), "arguments": json.dumps(arguments)}
        for call_id, name, arguments in calls
    ] or [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": words}]}]
    for item in items:
        yield "response.output_item.done", {"item": item}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    yield "response.completed", {"response": {**response, "output": items, "usage": usage}}


def _gemini_reply(calls, words):
    parts = [{"functionCall": {"id": call_id, "name": name, "args": given}} for call_id, name, given in calls]
    content = {"role": "model", "parts": parts or [{"text": words}]}
    return {"candidates": [{"content": content, "finishReason": "STOP"}]}


def _named(name):
    """Codex keeps some tools in a namespace, which a script writes before a dot."""
    namespace, _, name = name.rpartition(".")
    return {"name": name, "namespace": namespace} if namespace else {"name": name}


def _unique():
    # Claude Code merges assistant messages that share an id.
    return uuid.uuid4().hex
