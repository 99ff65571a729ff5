"""Languages, package managers and other development tools.

Whatever runs a project's own code is unknown, and so is a checker that keeps a cache: both are for
`treeward readonly`. What acts through a daemon or a remote service is a writer, since no confinement here
could be relied on to stop it.
"""

from treeward.guard.shell import UNKNOWN, WRITES
from treeward.guard.shell.effects.rules import ALL, Rule, spread

READER = Rule()
WRITER = Rule(WRITES)
RUNNER = Rule(UNKNOWN)
INSTALLER = Rule(WRITES, unknown="--dry-run --check")

PIP = Rule(
    UNKNOWN,
    version="-V",
    only="-q --disable-pip-version-check",
    verbs={
        "list show freeze check": Rule(outputs="--log --log-file --local-log", unknown="--python"),
        "install uninstall download wheel": INSTALLER,
    },
)
GH_READER = Rule(valued="-R -q --repo --json --jq --search", unknown="--web")
GH_TOPIC = Rule(WRITES, valued="-R --repo", verbs={"list ls view diff checks status watch": GH_READER})
GH_API = Rule(
    valued="-X -H -q -t -f -F -p --method --header --jq --template --field --raw-field --input --cache "
    "--hostname --preview"
)
JJ = Rule(
    valued="-r -t -f -n -T --revision --revisions --to --from --limit --template --color --at-op "
    "--at-operation --config --config-file",
    unknown="--config --config-file --tool",
    chdir="-R --repository",
)
JJ_READERS = (
    *(
        "status",
        "st",
        "log",
        "diff",
        "show",
        "evolog",
        "interdiff",
        "root",
        "bookmark list",
        "b l",
        "tag list",
    ),
    *("file list", "file show", "file annotate", "op log", "op show", "op diff", "workspace list"),
    *("workspace root", "config get", "config list"),
)
DOCKER_TOPIC = Rule(
    WRITES,
    valued="-f -p --file --project-name --profile --env-file",
    verbs={
        "ls list ps logs inspect images top history df info version": READER,
        "config": Rule(outputs="-o --output", writes="--lock-image-digests"),
    },
)
NODE_PACKAGES = {
    "ls list view info show why explain outdated root prefix bin whoami search": READER,
    "config pkg": Rule(WRITES, verbs={"get list ls": READER}),
    "audit": Rule(writes="--fix", limit=0),
    "install i ci add remove rm uninstall update up upgrade dedupe prune publish": INSTALLER,
    "link init version": WRITER,
}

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
                "run": Rule(UNKNOWN, chdir="--directory --project", posix=True),
            },
        ),
        "gem": Rule(UNKNOWN, verbs={"list info which": READER, "install uninstall update": WRITER}),
        "poetry pdm pipenv pipx conda mamba micromamba bundle composer": Rule(
            UNKNOWN, verbs={"add install remove uninstall update create lock publish": WRITER}
        ),
        "npm": Rule(UNKNOWN, chdir="--prefix -C", only="-g", version="-v", verbs=NODE_PACKAGES),
        "pnpm": Rule(
            UNKNOWN, chdir="--dir -C", valued="--filter", only="-r", version="-v", verbs=NODE_PACKAGES
        ),
        # These take an unknown verb for the name of one of the project's scripts.
        "yarn bun": Rule(
            UNKNOWN,
            chdir="--cwd",
            version="-v",
            verbs={"install add remove upgrade update link publish init": WRITER, "info why": READER},
        ),
        "node deno ruby php tsc": Rule(UNKNOWN, version="-v"),
        "java javac": Rule(UNKNOWN, version="-version"),
        "rustc rustup": Rule(UNKNOWN, version="-V -vV"),
        "cargo": Rule(
            UNKNOWN,
            version="-V",
            verbs={
                "version locate-project": READER,
                "add remove update install uninstall new init clean fix publish": WRITER,
            },
        ),
        "go": Rule(
            UNKNOWN,
            chdir="-C",
            whole=True,
            verbs={
                "version doc": READER,
                "env": Rule(whole=True, writes="-w -u --w --u"),
                "list": Rule(whole=True, valued="-f -tags", only="-m -json -deps -e -u -versions -test"),
                "mod": Rule(WRITES, verbs={"graph why verify": RUNNER}),
                "get install generate fmt fix clean work": WRITER,
            },
        ),
        "gofmt": Rule(whole=True, only="-l -d -s -e", writes="-w", changes=ALL),
        "make gmake ninja": Rule(UNKNOWN, valued="-f --file", chdir="-C --directory"),
        "gcc g++ cc c++ clang clang++": Rule(UNKNOWN, whole=True, outputs="-o", version="-v"),
        "pytest mypy pyright cmake mvn gradle just gcloud psql tmux": RUNNER,
        "dotnet": Rule(UNKNOWN, version="--info --list-sdks --list-runtimes"),
        "terraform": Rule(UNKNOWN, verbs={"version": READER}),
        "aws": Rule(UNKNOWN, verbs={"sts": Rule(UNKNOWN, verbs={"get-caller-identity": READER})}),
        "helm": Rule(UNKNOWN, verbs={"list ls status history version": Rule(unknown="--kubeconfig")}),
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
                "pr issue run workflow release repo label gist cache secret variable": GH_TOPIC,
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
                "compose container image network volume system": DOCKER_TOPIC,
            },
        ),
        "docker-compose": DOCKER_TOPIC,
        "kubectl": Rule(
            WRITES,
            valued="-n --namespace --context",
            verbs={
                "get describe logs top version explain api-resources": Rule(
                    valued="-n -l -c --namespace", unknown="--kubeconfig --cache-dir --profile --log-file"
                ),
                "config": Rule(WRITES, verbs={"view current-context get-contexts": READER}),
            },
        ),
    }
)

# The words after which these run one of the project's tools.
TOOL_RUNNERS = {
    **{name: [] for name in ("npx", "bunx", "uvx")},
    **{name: ["run"] for name in ("uv", "poetry", "pdm", "pipenv", "hatch")},
    **{name: ["exec"] for name in ("pnpm", "npm", "bundle")},
}

PYTHON_MODULES = {
    **{name: PROGRAMS[name] for name in ("pip", "ruff", "black", "isort")},
    "json.tool": Rule(valued="--indent", limit=1, changes=slice(1, 2)),
    "venv": Rule(WRITES, changes=ALL),
}
