"""Print the shell code that makes `treeward cd` work, and completes commands, flags and tasks' names."""

import argparse

CALLED_BY_FUNCTION = "TREEWARD_SHELL_FUNCTION"
SETUP = {
    "bash": ("~/.bashrc", 'eval "$(treeward shell-init bash)"'),
    "zsh": ("~/.zshrc", 'eval "$(treeward shell-init zsh)"'),
    "fish": ("~/.config/fish/config.fish", "treeward shell-init fish | source"),
}

# What `cd` prints is a path, unless it is the answer to --help.
_FUNCTION = r"""
function treeward {
  local verb="${1-}" answer
  case "$verb" in --root) verb="${3-}" ;; --root=*) verb="${2-}" ;; esac
  if [ "$verb" != cd ]; then
    command treeward "$@"
    return
  fi
  answer="$(TREEWARD_SHELL_FUNCTION=1 command treeward "$@")" || return
  case "$answer" in /*) builtin cd -- "$answer" ;; *) printf '%s\n' "$answer" ;; esac
}
"""

# The completions load at the first Tab, since building them would slow down every new shell.
_BASH = r"""
_treeward_load() {
  local script
  script="$(command treeward completion bash)" && eval "$script" && return 124
}
complete -F _treeward_load treeward
"""

_ZSH = r"""
_treeward_load() {
  (( $+functions[_shtab_treeward] )) || eval "$(command treeward completion zsh)"
  _shtab_treeward "$@"
}
_treeward_register() {
  (( $+functions[compdef] )) || return 0
  compdef _treeward_load treeward
  add-zsh-hook -d precmd _treeward_register
}
autoload -Uz add-zsh-hook
add-zsh-hook precmd _treeward_register
"""

_FISH = r"""
function treeward
    set -l verb "$argv[1]"
    switch $verb
        case --root
            set verb "$argv[3]"
        case '--root=*'
            set verb "$argv[2]"
    end
    if test "$verb" != cd
        command treeward $argv
        return
    end
    set -l lines (TREEWARD_SHELL_FUNCTION=1 command treeward $argv); or return
    set -l answer (string join -- \n $lines | string collect)
    if string match -q -- '/*' "$lines[1]"
        cd $answer
    else
        printf '%s\n' $answer
    end
end

function _treeward_load
    command treeward completion fish | source; and complete -C (commandline -cp | string collect)
end
complete -c treeward -e
complete -c treeward -f -a '(_treeward_load)'
"""

_SCRIPTS = {"bash": _FUNCTION + _BASH, "zsh": _FUNCTION + _ZSH, "fish": _FISH}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=tuple(SETUP), help="the shell that will read the code")
    parser.epilog = " ".join(f"In {file}: {line}." for file, line in SETUP.values())


def run(arguments: argparse.Namespace) -> int:
    print(_SCRIPTS[arguments.shell].strip())
    return 0
