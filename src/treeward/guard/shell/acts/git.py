"""git's subcommands that reach beyond their worktree: to the stash, the config and other branches."""

import os
from contextlib import suppress

from treeward import files
from treeward.guard.shell import acts
from treeward.guard.shell.effects import values
from treeward.guard.shell.effects.rules import Arguments, Rule
from treeward.guard.shell.effects.state import Shell
from treeward.guard.shell.table.git import GIT

STASH = Rule(valued="-m --message --pathspec-from-file")
CONFIG = Rule(valued="-f -t --file --blob --type --default --comment --value --url")
SWITCH = Rule(valued="-b -B -c -C --create --force-create --orphan --reason --conflict")
REBASE = Rule(valued="--onto -s -X -x --strategy --strategy-option --exec")
TRANSFER = Rule(valued="-o -j --depth --deepen --jobs --push-option --upload-pack --receive-pack")
_STASH_REFS = ("stash", "refs/stash")
_HEADS = "refs/heads/"
_CONFIG_ACTIONS = ("set", "unset", "edit", "rename-section", "remove-section")
_REMOTE_ADVICE = {
    "add": "Give the URL to the command that needs it: git fetch URL BRANCH, or git push URL HEAD",
    "set-url": "Give the URL to the command that needs it: git fetch URL BRANCH, or git push URL HEAD",
    "set-branches": "Fetch the branch by name: git fetch REMOTE BRANCH:refs/remotes/REMOTE/BRANCH",
    **dict.fromkeys(("remove", "rm", "rename", "set-head"), ""),
}


def note(shell: Shell, verb: str, words: list[str], given_settings: list[str]) -> None:
    if "--help" in words or "-h" in words:
        return
    if verb in _HANDLERS:
        _HANDLERS[verb](shell, verb, words)
    elif values.is_literal(verb):
        _alias(shell, verb, words, given_settings)


def _alias(shell: Shell, verb: str, words: list[str], given_settings: list[str]) -> None:
    """Judge what it stands for too. It stays unknown, since git would prefer a program named git-VERB."""
    import shlex

    from treeward.vcs import layout
    from treeward.vcs.sharing import settings

    key, place = f"alias.{verb.lower()}", shell.place.path or "/"
    place = files.real_path(place if os.path.isdir(place) else "/")
    shell.budget.spend(1000)  # it starts git
    given = (each.partition("=") for each in given_settings)
    meanings = [value for name, _, value in given if name.lower() == key] or settings.values(place, key)
    meaning = "".join(meanings[-1:])
    if meaning.startswith("!"):
        shell.change_directory(layout.root_of(place) or ".")
        shell.run_script(f"{meaning[1:]} {shlex.join(words)}", portable=True)
    elif meaning:
        with suppress(ValueError):  # git too rejects a quote that is not closed
            flags = [word for each in given_settings for word in ("-c", each)]
            shell.run_command(["git", *flags, *shlex.split(meaning), *words])


def _stash(shell: Shell, name: str, words: list[str]) -> None:
    verb, *rest = words if words and not words[0].startswith("-") else ["push", *words]
    arguments = Arguments(STASH, rest)
    operands = arguments.operands
    if verb in ("push", "save", "store"):
        paths = operands if verb == "push" else []
        here = shell.place.path or "/"
        edits = (files.within(each, here) and not os.path.isdir(each) for each in shell.findings.targets)
        sure = shell.staged or any(edits) or verb == "store" or not all(map(values.is_literal, paths))
        untracked = bool(arguments.values("-u", "-a", "--include-untracked", "--all"))
        shell.act(acts.STASH, "push", None if sure else paths, untracked)
    elif verb in ("pop", "apply", "drop", "branch", "clear"):
        entry = next(iter(shell.spelled(operands[verb == "branch" :])), "0")
        if values.is_literal(entry):
            shell.act(acts.STASH, verb, entry, bool(shell.perhaps))


def _reflog(shell: Shell, verb: str, words: list[str]) -> None:
    action, *operands = Arguments(Rule(), words).operands or [""]
    if action not in ("delete", "drop", "expire"):
        return
    for entry in operands:
        if entry.partition("@")[0] in _STASH_REFS and values.is_literal(entry):
            shell.act(acts.STASH, "drop" if action == "delete" else "clear", entry, False)
    if action == "expire" and "--all" in words and {"--expire=now", "--expire=all"} & set(words):
        shell.act(acts.STASH, "clear", "", False)


def _config(shell: Shell, verb: str, words: list[str]) -> None:
    arguments = Arguments(CONFIG, words)
    operands = arguments.operands
    action = operands.pop(0) if operands[:1] and operands[0] in (*_CONFIG_ACTIONS, "get", "list") else ""
    old_form = GIT.verbs["config"].verbs["*"]
    flags = [option for option, _ in arguments.given(old_form.writes)]
    plain = action == "set" or (not action and not flags and len(operands) > 1)
    if arguments.given(old_form.reads) or not (plain or flags or action in _CONFIG_ACTIONS):
        return
    if paths := arguments.values("-f", "--file"):
        shell.target(paths[-1])
    elif not arguments.values("--worktree"):
        scope = next((option for option, _ in arguments.given(("--global", "--system"))), "--local")
        if scope == "--global" and not {"HOME", "GIT_CONFIG_GLOBAL"}.isdisjoint(shell.variables):
            return
        key, value = (values.readable(word) for word in [*operands, "", ""][:2])
        shell.act(acts.CONFIG, scope, key, value if plain or "--add" in flags else None)


def _remote(shell: Shell, verb: str, words: list[str]) -> None:
    arguments = Arguments(Rule(), words)
    action = next(iter(arguments.operands), "")
    if action in _REMOTE_ADVICE and not arguments.values("-a", "--auto"):
        shell.act(acts.SETUP, "the remotes", _REMOTE_ADVICE[action])


def _create(shell: Shell, verb: str, words: list[str]) -> None:
    operands = Arguments(GIT.verbs[verb], words).operands
    if verb == "clone":
        named = os.path.basename("".join(operands[:1]).rstrip("/")).removesuffix(".git")
        operands = operands[1:] or [named]
    with shell.subshell():
        shell.change_directory(next(iter(operands), "."))
        shell.act(acts.NEW_REPOSITORY)


def _move(shell: Shell, names: list[str], how: str = "move") -> None:
    for name in shell.spelled(names):
        if values.is_literal(name):
            shell.act(acts.BRANCH, name, how)
        elif how == "delete":
            shell.act(acts.BRANCH, None, how)


def _branch(shell: Shell, verb: str, words: list[str]) -> None:
    arguments = Arguments(GIT.verbs["branch"], words)
    names, forced = arguments.operands, bool(arguments.values("-f", "--force", "-D", "-M", "-C"))
    if arguments.values("-r", "--remotes"):
        return
    if arguments.values("-d", "-D", "--delete"):
        _move(shell, names if forced else list(filter(values.is_literal, names)), "delete")
    elif arguments.values("-m", "-M", "--move"):
        _move(shell, names[:-1], "rename")
        _move(shell, names[-1:] if forced else [])
    elif forced:
        _move(shell, names[-1:] if arguments.values("-c", "-C", "--copy") else names[:1])


def _switch(shell: Shell, verb: str, words: list[str]) -> None:
    """Also `git worktree add`, whose first operand is a path."""
    if verb == "worktree" and words[:1] != ["add"]:
        return
    arguments = Arguments(SWITCH, words)
    names = arguments.operands[2:] if verb == "worktree" else arguments.operands
    if reset := arguments.values("-B", "-C", "--force-create"):
        _move(shell, reset)
    elif len(names) == 1 and names != ["."] and "--" not in words[:-1]:
        forced = arguments.values("--ignore-other-worktrees") or (
            verb == "worktree" and arguments.values("-f", "--force")
        )
        if not arguments.values("-b", "-c", "-d", "-p", "--create", "--orphan", "--detach"):
            _move(shell, names, "share" if forced else "check out")


def _update_ref(shell: Shell, verb: str, words: list[str]) -> None:
    arguments = Arguments(Rule(valued="-m"), words)
    deletes = bool(arguments.values("-d", "--delete"))
    if verb == "symbolic-ref" and not deletes and len(arguments.operands) < 2:
        return
    refs, how = arguments.operands[:1], "delete" if deletes else "move"
    if verb == "symbolic-ref" and refs == ["HEAD"]:
        refs, how = arguments.operands[1:], "share"
    elif arguments.values("--stdin"):
        refs = (shell.input or "").replace("\\n", " ").split()
    _move(shell, [ref.removeprefix(_HEADS) for ref in refs if ref.startswith(_HEADS)], how)
    if "refs/stash" in refs:
        shell.act(acts.STASH, "clear", "", False)


def _transfer(shell: Shell, verb: str, words: list[str]) -> None:
    arguments = Arguments(TRANSFER, words)
    remote, *refspecs = arguments.operands or [""]
    if arguments.values("--dry-run") or (verb == "push" and remote != "."):
        return
    deletes = verb == "push" and bool(arguments.values("-d", "--delete"))
    ends = refspecs if deletes else [refspec.partition(":")[2] for refspec in refspecs]
    _move(shell, [end.removeprefix(_HEADS) for end in ends if end], "delete" if deletes else "move")


def _rebase(shell: Shell, verb: str, words: list[str]) -> None:
    arguments = Arguments(REBASE, words)
    _move(shell, arguments.operands[0 if arguments.values("--root") else 1 :][:1])


_HANDLERS = {
    **dict.fromkeys(("init", "clone"), _create),
    **dict.fromkeys(("checkout", "switch", "worktree"), _switch),
    **dict.fromkeys(("update-ref", "symbolic-ref"), _update_ref),
    **dict.fromkeys(("fetch", "pull", "push"), _transfer),
    "stash": _stash,
    "reflog": _reflog,
    "config": _config,
    "remote": _remote,
    "branch": _branch,
    "rebase": _rebase,
}
