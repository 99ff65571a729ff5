"""Giving a host a prompt so that it is always text, and learning whether the host has taken it."""

import re
from typing import NamedTuple

from treeward.agents import registry, states
from treeward.errors import TreewardError
from treeward.pool import activity

_LONGEST_ARGUMENT = 100_000  # bytes; Linux allows 128 KiB
_LEAD = "Message: "
# What some host would take for a command, a shell command or a file, even after a space.
_COMMAND = re.compile(r"[/!@&$?]|(exit|quit|:w?q!?)$", re.IGNORECASE)
# A control character could end a paste, or act as a key. Most have a picture that stands for them.
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n"}
_PICTURES |= dict.fromkeys((*range(0x7F, 0xA0), *range(0xD800, 0xE000)), 0xFFFD)


class Taken(NamedTuple):
    time: float
    ended: bool  # the turn that answers it is over


def as_text(prompt: str) -> str:
    """The prompt in a form that no host acts on by itself."""
    text = re.sub("\r\n?", "\n", prompt).translate(_PICTURES).lstrip("\ufeff").strip()
    if not text:
        raise TreewardError("the prompt is empty")
    return _LEAD + text if _COMMAND.match(text) else text


def with_prompt(command: list[str], prompt: str, *, resumed: bool = False, host: str = "") -> list[str]:
    """`command` with a first prompt. A program that is no host gets it, unchanged, as its last argument."""
    spec = registry.HOSTS.get(host or registry.host_of(command))
    text = as_text(prompt)
    if _is_too_long(prompt):
        raise TreewardError("the prompt is over 100 kB; put it in a file, and ask the agent to read that")
    if spec is None:
        if "\0" in prompt:
            raise TreewardError("the prompt has a NUL character, which no argument can hold")
        return [*command, prompt]
    words = (spec.resumed_prompt if resumed else ()) or spec.prompt
    if "--" in command or command[1:2] == ["run"]:  # `opencode run` takes no flag for it
        words = ("{prompt}",) if "--" in command else ("--", "{prompt}")
    # One word alone could be a subcommand, even after --.
    text += " " if words[-1] == "{prompt}" and " " not in text else ""
    return [*command, *(word.replace("{prompt}", text) for word in words)]


def is_sent_later(host: str, prompt: str, *, resumed: bool) -> bool:
    """Whether to start the host without its prompt, and deliver that as a message, where that can be done."""
    spec = registry.HOSTS.get(host)
    if spec is None:
        return False
    if spec.prompts_behind_dialogs:
        return bool(spec.load("launch").is_hooked()) or _is_too_long(prompt)
    return bool(resumed and spec.resumed_prompt) or _is_too_long(prompt)


def taken(slot: str, prompt: str, since: float) -> Taken | None:
    """The first time after `since` that an agent in the slot confirmed this prompt."""
    wanted = states.mark(as_text(prompt))
    for seen in activity.read(slot):
        for time, mark, ended in () if seen.subagent else seen.prompts:
            if mark == wanted and time >= since:
                over = ended or activity.has_ended(slot, seen) or seen.current_state() == activity.IDLE
                return Taken(time, over)
    return None


def _is_too_long(prompt: str) -> bool:
    return len(as_text(prompt).encode()) > _LONGEST_ARGUMENT
