"""The files in a workspace's `.jj` that treeward reads or writes. All knowledge of their format is here."""

import os

from treeward import files
from treeward.vcs import trees
from treeward.vcs.protocol import Damaged

# `working_copy/checkout` is a protobuf of two fields: the operation last seen, then the workspace's name.
_OPERATION = b"\x12\x40"
_NAME_AT = len(_OPERATION) + 64
_NO_SUCH_OPERATION = _OPERATION + b"\xff" * 64
_BRANCH = "treeward-branch"


def _checkout_file(path: str) -> str:
    return f"{path}/.jj/working_copy/checkout"


def _state(path: str) -> bytes:
    content = files.read_bytes(_checkout_file(path)) or b""
    if not content.startswith(_OPERATION) or len(content) <= _NAME_AT:
        raise Damaged("its .jj/working_copy/checkout is missing, or of a form that treeward does not know")
    return content


def last_operation(path: str) -> str:
    """The operation at which jj last read or wrote this workspace's files."""
    return _state(path)[len(_OPERATION) : _NAME_AT].hex()


def forget_files(path: str) -> None:
    """Make `jj workspace update-stale` start afresh from the files, as it does when an operation is lost.

    Otherwise it would first record them in the commit that they came from, which may be somebody's work.
    """
    files.replace_file(_checkout_file(path), _NO_SUCH_OPERATION + _state(path)[_NAME_AT:])
    files.remove_file(f"{path}/.jj/working_copy/tree_state")


def name_of(path: str) -> str:
    field = _state(path)[_NAME_AT:]  # a tag, a length of one byte or two, and the name
    return os.fsdecode(field[2 if field[1:2] < b"\x80" else 3 :])


def is_unborn(path: str, name: str) -> bool:
    """Whether `path` holds just what an unfinished `jj workspace add` of that name leaves."""
    state = files.read_bytes(_checkout_file(path))
    return files.names_in(path) == [".jj"] and (not state or state.endswith(name.encode()))


def outsider(directory: str, store: str) -> str:
    """A workspace with no commit and no files, from which to change the repository.

    In the user's workspace, jj would take a snapshot, or reset the HEAD and index of a colocated git.
    """
    path = f"{directory}/outsider"
    if os.path.isdir(path):
        return path
    staging = f"{path}-{os.urandom(4).hex()}"
    try:
        _make_empty(staging)
        files.replace_file(f"{staging}/.jj/repo", os.fsencode(os.path.relpath(store, f"{path}/.jj")))
        os.rename(staging, path)
    except OSError:
        if not os.path.isdir(path):  # else another command was first
            raise
    finally:
        trees.remove(staging)
    return path


def _make_empty(path: str) -> None:
    name = b"treeward-outsider"
    os.makedirs(f"{path}/.jj/working_copy")
    files.replace_file(f"{path}/.jj/working_copy/type", b"local")
    files.replace_file(_checkout_file(path), _NO_SUCH_OPERATION + bytes([0x1A, len(name)]) + name)


def make_draft(path: str, store: str) -> None:
    """An outsider that shares all of the repository except the list of its latest operations."""
    _make_empty(path)
    os.makedirs(f"{path}/.jj/repo/op_heads/heads")
    for name in ("store", "op_store", "index", "submodule_store", "op_heads/type"):
        os.symlink(f"{store}/{name}", f"{path}/.jj/repo/{name}")
    for name in files.names_in(f"{store}/op_heads/heads"):
        files.replace_file(f"{path}/.jj/repo/op_heads/heads/{name}", b"")


def settings_levels(path: str, store: str) -> list[str]:
    """Of `repo` and `workspace`, those that have settings. jj would make them if it were asked."""
    places = {"repo": f"{store}/config", "workspace": f"{path}/.jj/workspace-config"}
    return [
        level
        for level, place in places.items()
        if any(os.path.exists(place + end) for end in (".toml", "-id"))
    ]


def branch(path: str) -> str:
    """The bookmark that the slot was handed out for. jj itself has no current bookmark."""
    return os.fsdecode(files.read_bytes(f"{path}/.jj/{_BRANCH}") or b"")


def set_branch(path: str, name: str) -> None:
    if name:
        files.replace_file(f"{path}/.jj/{_BRANCH}", os.fsencode(name))
    else:
        files.remove_file(f"{path}/.jj/{_BRANCH}")
