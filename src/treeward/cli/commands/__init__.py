"""The commands. Each is a module here with `configure(parser)` and `run(arguments) -> int`.

One whose start-up time matters may also have `shortcut(argv) -> int | None`, which is tried
before argparse loads.
"""

GROUPS = {
    "tasks": {
        "run": "start a task or go on with it, or run one command in a worktree",
        "list": "show who needs you, what changed, and what will conflict",
        "show": "show a task's question, last answer or screen",
        "send": "send a message to a task's agent",
        "wait": "wait until tasks finish, fail or ask",
        "attach": "enter a task that runs in the background",
        "stop": "end a task's agent, and keep its work",
        "diff": "show a task's work",
        "resume": "start a task's agent again, with its conversation",
        "sync": "fetch, and rebase tasks on their bases, uncommitted work and all",
        "land": "rebase a task, check it, fast-forward the base, and end the task",
        "pr": "push a task, and open or update its pull request",
        "park": "save a task and free its worktree",
        "rename": "rename a task and its branch",
        "exec": "run a command in a task, beside its agent",
        "cd": "go to a task's worktree, or to the main checkout",
    },
    "the pool": {
        "get": "take a worktree from the pool (the default command)",
        "return": "give a worktree back, which ends its task",
        "status": "show the pool",
        "current": "show the slot that you are in",
        "lease": "lease a slot as it stands",
        "enter": "open a shell in a slot",
        "env": "print a slot's variables, for eval",
        "warm": "make slots ahead of time",
        "prune": "remove or reset idle slots whose commits are pushed or merged",
        "destroy": "remove slots",
        "rescue": "list, restore or drop saved work",
    },
    "the reaper and the guard": {
        "reap": "run a command, then end every process that it left",
        "kill": "end your own processes by name or port, and nobody else's",
        "guard": "see or change what an agent may write",
        "readonly": "run a command with writes denied by the kernel",
        "handoff": "save a note for a later session",
        "hook": "answer an agent's hook (installed by setup)",
    },
    "setting up": {
        "setup": "connect an agent, or add the treehouse command",
        "shell-init": "print the shell code for `cd` and completion",
        "completion": "print a completion script",
        "init": "write a treeward.toml",
        "trust": "allow this repository's hooks and steps to run",
        "import": "adopt this clone's treehouse slots",
        "doctor": "check git, the config, the platform and every pool",
        "update": "say how to update treeward",
    },
}
COMMANDS = {name: summary for group in GROUPS.values() for name, summary in group.items()}
# What `treeward --help` shows. `treeward help --all` shows the groups above.
DAILY = {
    "every day": ("run", "list", "diff", "exec", "cd", "resume", "sync", "land", "pr", "park", "return"),
    "in the background (run NAME -d -p TEXT)": ("show", "send", "wait", "attach", "stop"),
    "setting up": ("setup", "init", "doctor"),
}
ALIASES = {"ls": "list"}


def module_name(command: str) -> str:
    return (
        f"treeward.cli.commands.{command.replace('-', '_')}{'_' if command in ('return', 'import') else ''}"
    )
