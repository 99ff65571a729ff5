"""The GIT_* variables that are not passed on. git sets them for its hooks and aliases, which may call us."""

import os
from collections.abc import Container, Mapping

# These would aim any git at the caller's checkout, so no hook, helper or command in a slot gets them.
CALLERS_CHECKOUT = frozenset({"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX"})
NOT_FOR_JJ = CALLERS_CHECKOUT | {"GIT_NAMESPACE"}
# Our own calls of git also do without those that would change an answer, or what a path means.
NOT_FOR_GIT = NOT_FOR_JJ | {
    f"GIT_{name}"
    for name in (
        *("IMPLICIT_WORK_TREE", "OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH"),
        *("SHALLOW_FILE", "GRAFT_FILE", "CONFIG", "DIFF_OPTS", "EXTERNAL_DIFF", "REFLOG_ACTION"),
        *("OPTIONAL_LOCKS", "ATTR_SOURCE", "REFERENCE_BACKEND"),
        *("LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS"),
    )
}
NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}


def environment_without(names: Container[str], environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """A copy of the environment, less those variables."""
    return {name: value for name, value in environment.items() if name not in names}
