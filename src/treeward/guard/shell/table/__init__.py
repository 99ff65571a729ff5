# ruff: noqa: SIM905
"""What is known about programs and variables, as data. `rules.Rule` explains the entries."""

from treeward.guard.shell.effects.values import NAME, NUMBER, PIPE, TOKEN

# A program elsewhere may be anything, whatever its name.
SYSTEM_DIRECTORIES = (
    "/bin",
    "/sbin",
    "/usr/bin",
    "/usr/sbin",
    "/usr/local/bin",
    "/opt/homebrew/bin",
    "/usr/libexec",
)

SINKS = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/1", "/dev/fd/2", PIPE)

# Functions that a shell calls unasked, as it does any whose name starts with TRAP.
SHELL_HOOKS = (
    "command_not_found_handle command_not_found_handler chpwd precmd preexec periodic zshexit"
).split()

KNOWN_VARIABLES = {
    **dict.fromkeys("? # $ ! RANDOM SECONDS LINENO PPID UID EUID EPOCHSECONDS".split(), NUMBER),
    "USER": TOKEN,
    "TMPDIR": NAME,
}

# zsh fills these from the text that a command handles.
SHELL_FILLED_VARIABLES = ("argv", "reply", "match")

# What a reader may safely find in its environment.
HARMLESS_EXPORTS = """
    LANG LANGUAGE TZ TERM COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE GREP_COLOR GREP_COLORS
    LS_COLORS TIME_STYLE CI GIT_OPTIONAL_LOCKS GIT_TERMINAL_PROMPT GIT_LITERAL_PATHSPECS
    GIT_CONFIG_NOSYSTEM GH_REPO GH_NO_UPDATE_NOTIFIER GH_PROMPT_DISABLED NODE_NO_WARNINGS
    PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED PYTHONIOENCODING AWS_PROFILE AWS_REGION
""".split()
PAGERS = ("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "SYSTEMD_PAGER", "AWS_PAGER")

# These need no `export`: the shell reads them, or they are often exported already.
STEERING_VARIABLES = """
    HOME IFS ENV SHELL SHELLOPTS BASHOPTS PS4 PROMPT4 PROMPT_COMMAND GLOBIGNORE EXECIGNORE POSIXLY_CORRECT PWD
    OLDPWD OPTIND RANDOM SECONDS HISTFILE TMPDIR TMPPREFIX ZDOTDIR NULLCMD READNULLCMD EDITOR VISUAL BROWSER
    PATH CDPATH FPATH MANPATH TAPE GZIP BZIP BZIP2 UNZIP UNZIPOPT ZIPINFO MANOPT KUBECONFIG GOFLAGS GOROOT
    GOTOOLCHAIN RUSTC STTY ARGV0 AWKPATH GCONV_PATH path cdpath fpath module_path commands aliases galiases
    saliases functions options chpwd_functions zshexit_functions
""".split()
STEERING_PREFIXES = tuple(
    """
    GIT_ LD_ DYLD_ BASH_ ZSH_ XDG_ LESS PYTHON PERL5 RUBYOPT NODE_ NPM_ npm_ PIP_ UV_ CARGO_ RUSTUP_ RIPGREP_
    BAT_ GH_ DOCKER_ SSH_ GNUPG CURL_ TAR_ XZ_ JAVA_ TREEWARD_ TREEHOUSE_
    """.split()
)


def is_harmless_variable(name: str, value: str, exported: bool) -> bool:
    if name in PAGERS:
        return value in ("", "cat")
    if name in HARMLESS_EXPORTS or name.startswith("LC_"):
        return True
    return not (exported or name in STEERING_VARIABLES or name.startswith(STEERING_PREFIXES))
