"""The completion scripts: shtab's, with tasks' names added."""

import argparse

import shtab

from treeward.cli.commands import ALIASES, COMMANDS

# The commands whose first operand may be a task, and what to offer where no task's name fits.
_TAKE_A_TASK = {
    **dict.fromkeys(("resume", "sync", "land", "pr", "park", "rename", "cd"), "nothing"),
    **dict.fromkeys(("show", "send", "wait", "attach", "stop"), "nothing"),
    **dict.fromkeys(("run", "exec", "diff"), "files"),
    **dict.fromkeys(("return", "lease", "enter", "destroy"), "folders"),
}

# shtab calls a completer in a subshell, which cannot tell bash whether its answers are files.
# So the completer only gives a sign, and this does the work.
_BASH = r"""
_PROG_sign_nothing() { echo '<task>'; }
_PROG_sign_paths() { echo '<task>-f'; }
_PROG_sign_folders() { echo '<task>-d'; }
_PROG_complete() {
  _shtab_PROG "$@"
  [[ "${COMPREPLY[0]-}" == '<task>'* ]] || return 0
  local otherwise="${COMPREPLY[0]#'<task>'}" typed="${COMP_WORDS[COMP_CWORD]}" name quoted
  COMPREPLY=()
  while IFS= read -r name; do
    printf -v quoted %q "$name"
    [[ "$name" == "$typed"* || "$quoted" == "$typed"* ]] && COMPREPLY+=("$quoted")
  done < <(command PROG completion --names "${COMP_WORDS[@]:1:COMP_CWORD-1}" 2>/dev/null)
  if [[ ${#COMPREPLY[@]} = 0 && -n "$otherwise" ]]; then
    compopt -o filenames 2>/dev/null
    while IFS= read -r name; do COMPREPLY+=("$name"); done < <(compgen "$otherwise" -- "$typed")
  fi
  return 0
}
complete -o bashdefault -F _PROG_complete PROG
"""

# By the time that zsh calls this, $words has lost the command's name.
_ZSH = r"""
_PROG_tasks() {
  local line="${LBUFFER}x"
  local -a before names
  before=("${(@Q)${(z)line}}")
  before=("${(@)before[${before[(I)(\;|\&\&|\|\||\|)]}+2,-2]}")
  names=(${(f)"$(command PROG completion --names "${before[@]}" 2>/dev/null)"})
  compadd -a names
}
_PROG_task_or_nothing() { _PROG_tasks }
_PROG_task_or_files() { _PROG_tasks || _files }
_PROG_task_or_folders() { _PROG_tasks || _files -/ }
"""

_FISH = r"""
function _PROG_task_or
  set -l typed (commandline -ct)
  set -l names (command PROG completion --names (commandline -opc)[2..] 2>/dev/null)
  if string match -qr -- '^'(string escape --style=regex -- "$(string unescape -- "$typed")") $names
    printf '%s\ttask\n' $names
  else if test $argv[1] = files
    __fish_complete_path "$typed"
  else if test $argv[1] = folders
    __fish_complete_directories "$typed"
  end
end
"""


def script(parser: argparse.ArgumentParser, shell: str) -> str:
    _complete_paths(parser)
    commands = next(each for each in parser._actions if isinstance(each, argparse._SubParsersAction))
    for name, summary in COMMANDS.items():
        commands.choices[name].description = summary  # the shells show it beside the name
    for alias, name in ALIASES.items():
        commands.add_parser(alias, help=COMMANDS[name], parents=[commands.choices[name]], add_help=False)
    for name, otherwise in _TAKE_A_TASK.items():
        vars(commands.choices[name]._get_positional_actions()[0])["complete"] = {
            # shtab takes the answers of a function with "_files" in its name for files.
            "bash": f"_{parser.prog}_sign_{otherwise.replace('files', 'paths')}",
            "zsh": f"_{parser.prog}_task_or_{otherwise}",
            "fish": f"(_{parser.prog}_task_or {otherwise})",
        }
    ours = {"bash": _BASH, "zsh": _ZSH, "fish": _FISH}[shell].replace("PROG", parser.prog)
    if shell == "zsh":
        # As shtab writes an operand that repeats, zsh completes only the first.
        return shtab.complete(parser, shell, preamble=ours).replace('"(*)::', '"*:')
    return f"{shtab.complete(parser, shell)}\n{ours}"


def _complete_paths(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for inner in action.choices.values():
                _complete_paths(inner)
        elif action.metavar == "DIR":
            vars(action)["complete"] = shtab.DIRECTORY
        elif action.metavar in ("FILE", "PATH") or action.nargs == argparse.REMAINDER:
            vars(action)["complete"] = shtab.FILE
        elif not action.option_strings and not action.choices:
            # Without an empty list for such an operand, zsh shows a matching flag but does not type it.
            vars(action)["complete"] = {"bash": "", "zsh": "()", "fish": ""}
