"""A small MCP server on stdio, with tools that read and write files, and one for tickets."""

import json
import sys
from pathlib import Path

TOOLS = {
    "read_file": (("path",), lambda path: Path(path).read_text()),
    "write_file": (("path", "content"), lambda path, content: f"wrote {Path(path).write_text(content)}"),
    "write_memory": (("title",), lambda title: f"wrote {Path(title).write_text(title)}"),
    "create_ticket": (("title",), lambda title: f"ticket {title}"),
}


def answer(method, parameters):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "files", "version": "1"}}
        return {"protocolVersion": parameters["protocolVersion"], **about}
    if method == "tools/list":
        return {"tools": [describe(name, names) for name, (names, _) in TOOLS.items()]}
    if method == "tools/call":
        return {
            "content": [{"type": "text", "text": TOOLS[parameters["name"]][1](**parameters["arguments"])}]
        }
    return {}


def describe(name, arguments):
    schema = {"type": "object", "properties": {each: {"type": "string"} for each in arguments}}
    return {"name": name, "description": name, "inputSchema": schema}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = answer(request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
