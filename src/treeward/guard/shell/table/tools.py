"""Languages, package managers and other development tools.

Whatever runs a project's own code is unknown, and so is a checker that keeps a cache: both are for
`treeward readonly`. What acts through a daemon or a remote service is a writer, since no confinement here
could be relied on to stop it.
"""

from treeward.guard.shell.classification import UNKNOWN, WRITES
from treeward.guard.shell.effects.rules import ALL, READER, WRITER, Rule, spread

RUNNER = Rule(UNKNOWN)
INSTALLER = Rule(WRITES, unknown="--dry-run --check")

PIP_READER = Rule(outputs="--log --log-file --local-log", unknown="--python")
PIP = Rule(
    UNKNOWN,
    version="-V",
    only="-q --disable-pip-version-check",
    verbs={
        "list show freeze check inspect index debug hash help": PIP_READER,
        "config": Rule(WRITES, verbs={"list get debug": PIP_READER}),
        "cache": Rule(WRITES, verbs={"dir info list": PIP_READER}),
        "install uninstall download wheel": INSTALLER,
    },
)
GH_READER = Rule(valued="-R -q --repo --json --jq --search", unknown="--web")
GH_TOPIC = Rule(WRITES, valued="-R --repo", verbs={"list ls view diff checks status watch get": GH_READER})
GH_API = Rule(
    valued="-X -H -q -t -f -F -p --method --header --jq --template --field --raw-field --input --cache "
    "--hostname --preview"
)
JJ = Rule(
    valued="-r -t -f -n -T --revision --revisions --to --from --limit --template --color --at-op "
    "--at-operation --config --config-file --what",
    unknown="--config --config-file --tool",
    chdir="-R --repository",
)
JJ_READERS = (
    *("status", "st", "log", "diff", "show", "evolog", "interdiff", "bookmark list", "b l", "tag list"),
    *("file list", "file show", "file annotate", "file search", "op log", "op show", "op diff"),
    *("operation log", "operation show", "operation diff", "workspace list", "workspace root"),
    *("sparse list", "config get", "config list", "git remote list"),
)
# Any other may be an alias.
JJ_COMMANDS = """
    abandon absorb b bookmark ci commit config desc describe diff duplicate edit evolog file git help
    interdiff log new next op operation prev rebase resolve restore revert root show split squash st status
    tag version workspace
""".split()  # noqa: SIM905
JJ_WITHOUT_SNAPSHOT = ("root", "version", "help")
DOCKER_TOPIC = Rule(
    WRITES,
    valued="-f -p --file --project-name --profile --env-file",
    verbs={
        "ls list ps logs inspect images top history df info version port stats show": READER,
        "config": Rule(outputs="-o --output", writes="--lock-image-digests"),
    },
)
NODE_PACKAGES = {
    "ls list view info show why explain outdated root prefix bin whoami search": READER,
    "config pkg": Rule(WRITES, verbs={"get list ls": READER}),
    "run run-script": Rule(UNKNOWN, verbs={"": READER}),  # alone, it lists the scripts
    "audit": Rule(writes="--fix", limit=0),
    "install i ci add remove rm uninstall update up upgrade dedupe prune publish": INSTALLER,
    "link init version": WRITER,
}
SCRIPT_RUNNER = {"install add remove upgrade update link publish init": WRITER, "info why": READER}
PACKAGE_CHANGES = {"add install remove uninstall update create lock publish": WRITER}
CARGO_QUERY = Rule(unknown="--config -Z --lockfile-path")
# Without one of these options, they bring the project's lock file up to date first.
CARGO_TREE = Rule(
    UNKNOWN,
    valued="-p -i -e -f -F --format --prefix",
    unknown="--config -Z --lockfile-path",
    reads="--locked --frozen --no-deps",
)
UV_TREE = Rule(UNKNOWN, reads="--frozen")
CLUSTER_QUERY = Rule(
    valued="-n -l -c --namespace", unknown="--kubeconfig --cache-dir --profile --log-file --output-directory"
)

PROGRAMS = spread(
    {
        "python": Rule(UNKNOWN, version="-V"),
        "pip": PIP,
        "uv": Rule(
            UNKNOWN,
            chdir="--directory --project",
            version="-V",
            verbs={
                "add remove sync lock init venv build publish": INSTALLER,
                "pip": Rule(WRITES, verbs={"list show freeze tree check": READER}),
                "python tool cache self": Rule(UNKNOWN, verbs={"list find dir version": READER}),
                "version": Rule(only="--short", limit=0),
                "tree": UV_TREE,
                "help": READER,
                "run": Rule(UNKNOWN, chdir="--directory --project", posix=True),
            },
        ),
        "gem": Rule(
            UNKNOWN,
            version="-v",
            verbs={
                "list info which env environment contents dependency search outdated": READER,
                "install uninstall update": WRITER,
            },
        ),
        # A Gemfile is code, and composer loads the project's plugins.
        "pdm pipenv bundle composer": Rule(UNKNOWN, version="-v -V", verbs=PACKAGE_CHANGES),
        "pipx": Rule(UNKNOWN, verbs={**PACKAGE_CHANGES, "list environment": READER}),
        # `poetry show` makes a virtual environment if there is none.
        "poetry": Rule(
            UNKNOWN,
            version="-V",
            verbs={
                **PACKAGE_CHANGES,
                "check about": READER,
                "env": Rule(UNKNOWN, verbs={"info list": READER}),
                "version": Rule(limit=0),
                "config": Rule(only="--list --local", limit=1),
            },
        ),
        "conda mamba micromamba": Rule(
            UNKNOWN,
            version="-V",
            verbs={
                **PACKAGE_CHANGES,
                "list info search": READER,
                "env": Rule(UNKNOWN, verbs={"list": READER}),
            },
        ),
        "pyenv rbenv nodenv": Rule(UNKNOWN, verbs={"version versions which root prefix": READER}),
        "nvm fnm asdf": Rule(UNKNOWN, verbs={"ls list current": READER}),
        "npm": Rule(
            UNKNOWN,
            chdir="--prefix -C",
            valued="-w --workspace",
            only="-g --workspaces",
            version="-v",
            verbs={**NODE_PACKAGES, "query ll la v get": READER},
        ),
        "pnpm": Rule(
            UNKNOWN,
            chdir="--dir -C",
            valued="-F --filter",
            only="-r -w --recursive",
            version="-v",
            verbs={**NODE_PACKAGES, "licenses store": Rule(UNKNOWN, verbs={"list ls path": READER})},
        ),
        # These take an unknown verb for the name of one of the project's scripts.
        "yarn": Rule(
            UNKNOWN,
            chdir="--cwd",
            version="-v",
            verbs={**SCRIPT_RUNNER, "workspaces config": Rule(UNKNOWN, verbs={"list info get": READER})},
        ),
        "bun": Rule(
            UNKNOWN,
            chdir="--cwd",
            version="-v",
            verbs={**SCRIPT_RUNNER, "pm": Rule(UNKNOWN, verbs={"ls": READER})},
        ),
        "node deno ruby php tsc": Rule(UNKNOWN, version="-v"),
        "java javac": Rule(UNKNOWN, version="-version"),
        "rustc": Rule(UNKNOWN, version="-V -vV"),
        "rustup": Rule(
            UNKNOWN,
            version="-V",
            verbs={
                "show which": READER,
                "toolchain target component override": Rule(UNKNOWN, verbs={"list": READER}),
            },
        ),
        "cargo": Rule(
            UNKNOWN,
            version="-V --list",
            verbs={
                "version locate-project pkgid search": CARGO_QUERY,
                "tree metadata": CARGO_TREE,
                "add remove update install uninstall new init clean fix publish": WRITER,
            },
        ),
        "go": Rule(
            UNKNOWN,
            chdir="-C",
            whole=True,
            verbs={
                "version doc help": READER,
                "env": Rule(whole=True, writes="-w -u --w --u"),
                "list": Rule(whole=True, valued="-f -tags", only="-m -json -deps -e -u -versions -test"),
                "mod": Rule(WRITES, verbs={"graph why verify": Rule(whole=True, only="-m -vendor")}),
                "get install generate fmt fix clean work": WRITER,
            },
        ),
        "gofmt": Rule(whole=True, only="-l -d -s -e", writes="-w", changes=ALL),
        "make gmake ninja": Rule(UNKNOWN, valued="-f --file", chdir="-C --directory"),
        "gcc g++ cc c++ clang clang++": Rule(UNKNOWN, whole=True, outputs="-o", version="-v"),
        "pytest mypy pyright cmake mvn gradle gcloud psql tmux": RUNNER,
        "just": Rule(UNKNOWN, version="-l --list --summary"),
        "dotnet": Rule(UNKNOWN, version="--info --list-sdks --list-runtimes"),
        "terraform tofu": Rule(
            UNKNOWN,
            version="-v -version",
            verbs={"version": READER, "workspace": Rule(UNKNOWN, verbs={"list show": READER})},
        ),
        "aws": Rule(UNKNOWN, verbs={"sts": Rule(UNKNOWN, verbs={"get-caller-identity": READER})}),
        "helm": Rule(
            UNKNOWN,
            verbs={
                "list ls status history version get show search env": CLUSTER_QUERY,
                "repo": Rule(UNKNOWN, verbs={"list ls": CLUSTER_QUERY}),
            },
        ),
        "ruff": Rule(
            UNKNOWN,
            verbs={
                "check": Rule(UNKNOWN, valued="--config --select --ignore", writes="--fix", changes=ALL),
                "format": Rule(WRITES, valued="--config", unknown="--check --diff", changes=ALL),
            },
        ),
        "black isort rustfmt": Rule(
            WRITES, valued="--config -l", unknown="--check --check-only --diff", changes=ALL
        ),
        "prettier": Rule(UNKNOWN, valued="--config --ignore-path", writes="-w --write", changes=ALL),
        "eslint": Rule(UNKNOWN, valued="-c --config --ext", writes="--fix", changes=ALL),
        "clang-format": Rule(UNKNOWN, whole=True, writes="-i", changes=ALL),
        "gh": Rule(
            UNKNOWN,
            verbs={
                "pr issue run workflow release repo label gist cache secret variable ruleset": GH_TOPIC,
                "search status version": GH_READER,
                "auth": Rule(WRITES, verbs={"status": READER}),
            },
        ),
        "docker podman": Rule(
            WRITES,
            valued="--context",
            version="-v",
            verbs={
                "ps images logs inspect version info top port history stats diff": READER,
                "compose container image network volume system context": DOCKER_TOPIC,
            },
        ),
        "docker-compose": DOCKER_TOPIC,
        "kubectl": Rule(
            WRITES,
            valued="-n --namespace --context",
            verbs={
                "get describe logs top version explain events": CLUSTER_QUERY,
                "api-resources api-versions cluster-info": CLUSTER_QUERY,
                "rollout auth": Rule(WRITES, verbs={"status history can-i whoami": CLUSTER_QUERY}),
                "config": Rule(
                    WRITES, verbs={"view current-context get-contexts get-clusters get-users": READER}
                ),
            },
        ),
    }
)

# The words after which these run one of the project's tools.
TOOL_RUNNERS = {
    **{name: [] for name in ("npx", "bunx", "uvx")},
    **{name: ["run"] for name in ("uv", "poetry", "pdm", "pipenv", "hatch")},
    **{name: ["exec"] for name in ("pnpm", "npm", "yarn", "bundle", "mise")},
}

PYTHON_MODULES = {
    **{name: PROGRAMS[name] for name in ("pip", "ruff", "black", "isort")},
    "json.tool": Rule(valued="--indent", limit=1, changes=slice(1, 2)),
    "venv": Rule(WRITES, changes=ALL),
}
