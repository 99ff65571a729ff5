"""What a command line would do to things that agents share, as far as its text shows.

An act is `[kind, directory, source, *details]`: the directory is "" if it is computed, and the source is the
command as it was typed. `guard.shared` judges acts. Each module here loads only for a command that needs it.
"""

KILL = "kill"  # the keyword arguments of `shared.kills.check`
STASH = "stash"  # "push", its paths and -u; or another verb, its entry, and whether it is an alternative
CONFIG = "config"  # the scope, the key, and the new value or None
SETUP = "setup"  # what else of the repository's setup it changes, and the other way to do it
NEW_REPOSITORY = "new repository"
BRANCH = "branch"  # the name or None, and what is done to it
BOOKMARK = "bookmark"  # patterns of names, and the revisions whose bookmarks are meant
UNDO = "undo"  # jj's "undo", "redo", "restore", "revert" or "abandon", and the operation or None
WORKSPACE = "workspace"  # the names of jj workspaces that it forgets, and the revisions that it abandons
TREEWARD = "treeward"  # the command, its targets or None for all, and its --root

# A picker is a pipeline that starts with one of these, and so chooses among the processes that run now.
PICKERS = ("pgrep", "pidof", "lsof", "fuser", "ps", "ss", "netstat")
# So is one that reads them from a file. Its first stage is FROM_FILE, with the directory that it runs in.
FROM_FILE = "<"
FILTERS = (
    *("cat", "head", "tail", "cut", "tr", "sort", "uniq"),
    *("grep", "egrep", "fgrep", "rg", "awk", "gawk", "sed", "jq"),
)
KILLERS = ("kill", "pkill", "killall", "fuser", "tmux", "kill-port", "fkill")
INSTALLERS = ("pre-commit", "prek", "lefthook", "husky")
GIT_VERBS = (
    *("stash", "reflog", "config", "remote", "init", "clone", "branch", "checkout", "switch", "update-ref"),
    *("symbolic-ref", "fetch", "pull", "push", "rebase", "worktree"),
)
