"""What an agent is asking its user, in a few words, from the event that announces the dialog."""

from treeward.agents.hooks import events

# The argument that says most about a call, or about a question, whatever the host.
_TELLING = ("question", "command", "plan", "summary", "file_path", "filePath", "path", "url", "message")


def asked(event: events.Event) -> str:
    given, details = event.fields.get("tool_input"), event.fields.get("details")
    if isinstance(given, dict) and isinstance(questions := given.get("questions"), list):
        return "\n".join(map(_question, questions))
    if said := event.optional("message"):
        more = _telling(details)
        return said if more in said else f"{said}: {more}"
    if isinstance(given, dict) and "question" in given:
        return _question(given)
    tool, what = event.optional("tool_name"), _telling(given)
    return f"Allow {tool}: {what}" if what else tool and f"Allow {tool}?"


def _question(given: object) -> str:
    if not isinstance(given, dict):
        return str(given)
    options = given.get("options") or given.get("choices") or []
    labels = " / ".join(str(each.get("label", "") if isinstance(each, dict) else each) for each in options)
    return f"{_telling(given)} ({labels})" if labels else _telling(given)


def _telling(given: object) -> str:
    values = map(given.get, _TELLING) if isinstance(given, dict) else ()
    return next((value for value in values if value and isinstance(value, str)), "")
