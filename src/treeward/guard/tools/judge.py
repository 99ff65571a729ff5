"""What a tool call would write here, told from its annotations, name and arguments. Hooks load this."""

import os
from itertools import pairwise

from treeward.guard import shell
from treeward.guard.question import Use
from treeward.guard.shell import READS, UNKNOWN, WRITES, Classification
from treeward.guard.tools import words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_SENDS = "sends"
_DRY_RUN = {"dry_run", "dryRun"}
_MAX_PATH = 4096
_MAX_DEPTH = 4


class _Path:
    def __init__(self, key: list[str], path: str, is_relative: bool) -> None:
        self.path = path
        self.is_relative = is_relative  # to the server's directory
        self.is_output = not words.OUTPUT.isdisjoint(key)
        self.is_saved_to = not words.SAVED_TO.isdisjoint(key)
        self.is_base = _is_base(key)


def judge(name: str, arguments: object, cwd: str, annotations: object = None, setting: str = "") -> Use:
    """`annotations` are MCP's. `setting` is READS or WRITES if the user has said which this tool does."""
    use = Use(tool=name)
    hint = annotations.get("readOnlyHint") if isinstance(annotations, dict) else None
    if setting == READS or (hint is True and not setting):
        return use
    given = list(_strings(arguments, [], 0))
    own = words.split(name[:256].rpartition("__")[2])
    remote = _is_remote(name, given)
    paths = _paths(given, cwd, remote, not words.PATH.isdisjoint(own))
    place = next((each.path for each in paths if each.is_base and os.path.isdir(each.path)), cwd)
    command = next((value for key, value in given if key in (["command"], ["cmd"], ["shell", "command"])), "")
    if command and not (remote or setting or words.RUNNING.isdisjoint(own)):
        found = shell.classify_in(command, place)
        use.commands = [found]
        use.unplaced = (
            found.effect != READS and cwd in found.targets and all(each.is_relative for each in paths)
        )
        return use
    action = [word for key, value in given if _is_action(key, value) for word in words.split(value)]
    if not (paths or setting):
        if _switches(arguments).isdisjoint(_DRY_RUN):
            _note_pathless(use, name, action, given, cwd, hint)
        return use
    effect = setting or _effect(own, action, given, arguments)
    if effect in (READS, UNKNOWN) and hint is False:
        effect = WRITES
    if effect == UNKNOWN and paths:
        targets = tuple(each.path for each in paths)
        use.commands = [Classification(WRITES, name[:80], "it may write the paths it is given", targets)]
    elif effect == WRITES:
        _note_writes(use, name, [*own, *action], paths)
        if not paths:
            use.commands = [Classification(WRITES, name[:80], "it changes files", (cwd,))]
    else:
        captures = effect == READS and own[-1:] in words.CAPTURES and words.INSPECTING.isdisjoint(own)
        use.edits = [each.path for each in paths if each.is_saved_to or captures]
    written = {*use.edits, *(path for each in use.commands for path in each.targets)}
    use.unplaced = not paths or any(each.is_relative and each.path in written for each in paths)
    return use


def _note_pathless(
    use: Use, name: str, action: list[str], given: list[tuple[list[str], str]], cwd: str, hint: object
) -> None:
    from treeward.guard.tools import pathless

    whole, own = words.split(name[:256]), words.split(name[:256].rpartition("__")[2])
    # An absolute path that it has is another machine's or a service's.
    by_argument = _is_remote("", given) or any(_as_path(key, value, False)[:1] == "/" for key, value in given)
    if not _is_remote(name, given) and (command := pathless.kill_command([*own, *action], given)):
        use.commands = [shell.classify(command, cwd)]
    elif pathless.changes(whole, own, action, given, hint):
        use.unplaced = not by_argument and pathless.changes_project(whole, own)
        use.elsewhere = not use.unplaced
        if use.unplaced:
            use.commands = [Classification(WRITES, name[:80], "it may change files", (cwd,))]


def _is_remote(name: str, given: list[tuple[list[str], str]]) -> bool:
    """Whether the call is about another machine or a service, so that its paths may be too."""
    keys = (key for key, value in given if value)
    by_argument = any(key[0] in words.REMOTE or key in words.RECORD_IDS for key in keys)
    return by_argument or not words.SERVICES.isdisjoint(words.split(name[:256]))


def _note_writes(use: Use, name: str, said: list[str], paths: list[_Path]) -> None:
    named = [each for each in paths if not each.is_base] or paths
    if words.REMOVING.isdisjoint(said):
        if not words.COPYING.isdisjoint(said) or any(each.is_saved_to for each in named):
            named = [each for each in named if each.is_output] or named
    elif folders := tuple(each.path for each in named if os.path.isdir(each.path) and not each.is_base):
        use.commands = [Classification(WRITES, name[:80], "it removes a folder", removals=folders)]
    use.edits = [each.path for each in named]


def _effect(own: list[str], action: list[str], given: list[tuple[list[str], str]], arguments: object) -> str:
    flags = _switches(arguments)
    if flags & _DRY_RUN or own[-3:] in (
        ["convert", "to", "markdown"],
        ["convert", "to", "text"],
    ):
        return READS
    if flags & {"apply", "fix", "in_place", "inPlace", "write"}:
        return WRITES
    effect = _first_verb(action)
    if effect != UNKNOWN and not (effect == READS and _first_verb(own) == WRITES and "editor" not in own):
        return effect
    effect = _first_verb(own)
    has_content = any(key[0] == "new" or not words.CONTENT.isdisjoint(key) for key, _ in given)
    if effect == UNKNOWN:
        return WRITES if has_content else UNKNOWN
    # As in search_and_replace. But get_edit_history reads.
    joined = any(first in ("and", "or") and then in words.WRITING for first, then in pairwise(own))
    writes = joined or "replace" in own or (has_content and not words.WRITING.isdisjoint(own))
    return WRITES if effect == READS and writes else effect


def _switches(arguments: object) -> set[str]:
    return (
        {key for key, value in arguments.items() if value is True} if isinstance(arguments, dict) else set()
    )


def _first_verb(said: list[str]) -> str:
    if not {"attachment", "upload"}.isdisjoint(said) and {"download", "save"}.isdisjoint(said):
        return _SENDS
    for word in said:
        for effect, verbs in ((WRITES, words.WRITING), (READS, words.READING), (_SENDS, words.SENDING)):
            if word in verbs:
                return effect
    return UNKNOWN


def _is_action(key: list[str], value: str) -> bool:
    return len(key) == 1 and key[0] in words.ACTION and len(value) < 40 and " " not in value


def _is_base(key: list[str]) -> bool:
    # JetBrains' pathInProject is a file, and its projectPath the base.
    return not words.BASE.isdisjoint(key) and "in" not in key and not key[-1].startswith("file")


def _strings(value: object, key: list[str], depth: int) -> "Iterator[tuple[list[str], str]]":
    """Each string among the arguments, and each pid or port, with the words of the nearest key above it."""
    if isinstance(value, str) and key:
        yield key, value
    elif type(value) is int and key and (key[-1] in words.NUMBERED or key == ["process", "id"]):
        yield key, str(value)
    elif isinstance(value, list) and depth < _MAX_DEPTH:
        for item in value:
            yield from _strings(item, key, depth + 1)
    elif isinstance(value, dict) and depth < _MAX_DEPTH:
        for name, item in value.items():
            yield from _strings(item, words.split(str(name)[:80]), depth + 1)


def _paths(given: list[tuple[list[str], str]], cwd: str, remote: bool, on_files: bool) -> list[_Path]:
    named = [(key, path) for key, value in given if (path := _as_path(key, value, on_files))]
    bases = (path for key, path in named if _is_base(key) and os.path.isabs(path) and os.path.isdir(path))
    base = next(bases, "")
    found = []
    for key, path in named:
        here = "local" in key or not (remote and words.SAVED_TO.isdisjoint(key))
        if "remote" not in key and (_is_local(path, here) if os.path.isabs(path) else here):
            found.append(_Path(key, os.path.join(base or cwd, path), not (base or os.path.isabs(path))))
    return found


def _as_path(key: list[str], value: str, on_files: bool) -> str:
    """The path that an argument holds, or "". `on_files` says that the tool's name speaks of files."""
    if not value or len(value) > _MAX_PATH or "\n" in value or "\0" in value:
        return ""
    if value.startswith("file://"):
        from urllib.parse import unquote, urlsplit

        return "" if key[-1] == "url" else unquote(urlsplit(value).path)
    if "://" in value:
        return ""
    value = os.path.expanduser(value) if value == "~" or value.startswith("~/") else value
    last = key[0] if key[1:2] == ["in"] else "filename" if key[-2:] == ["file", "name"] else key[-1]
    explicit = value.startswith(("/", "./", "../"))
    if last in words.PATH:
        return value if words.NO_FILE.isdisjoint(key[:-1]) or last != "path" else ""
    if last not in words.MAYBE_PATH:
        return ""
    plain = last not in ("from", "to") and not any(sign in value for sign in " @:#")
    named = plain and os.path.splitext(value)[1][1:] in words.SUFFIXES
    return value if explicit or named or (on_files and last in words.ENDS) else ""


def _is_local(path: str, likely: bool) -> bool:
    """Services have absolute paths too, such as /Documents/a.txt or /v1/users."""
    if likely:
        top = path.split("/")[1]
        return bool(top) and os.path.isdir(f"/{top}")
    from treeward import files
    from treeward.vcs import layout

    return layout.root_of(files.real_path(path)) is not None
