"""git's subcommands. One that is not here, such as an alias, is unknown."""

from treeward.guard.shell.classification import UNKNOWN, WRITES
from treeward.guard.shell.effects.rules import ALL, FIRST, READER, SECOND, WRITER, Rule

HISTORY = Rule(
    valued="-S -G -L -n --grep --author --committer --since --until --after --before --max-count --skip",
    attached="-U -M -C -B",
    outputs="--output",
    unknown="--ext-diff",
)
LISTING = "--list --contains --no-contains --merged --no-merged --points-at"

GIT = Rule(
    UNKNOWN,
    valued="-C -c --git-dir --work-tree --namespace",
    only="-P -p --no-pager --paginate --no-optional-locks --no-replace-objects --literal-pathspecs --bare "
    "--no-advice --version --help -v -h --html-path --man-path",
    posix=True,
    verbs={
        " version help status rev-parse ls-files ls-tree cat-file merge-base describe name-rev": READER,
        "show-ref for-each-ref show-branch check-ignore check-attr check-mailmap check-ref-format": READER,
        "count-objects cherry var patch-id stripspace verify-commit verify-tag verify-pack": READER,
        "log show diff whatchanged rev-list": HISTORY,
        "shortlog blame annotate range-diff": Rule(valued="-L", outputs="--output", unknown="--ext-diff"),
        "diff-tree diff-index diff-files": HISTORY,
        "grep": Rule(valued="-e -f -A -B -C -m", unknown="-O --open-files-in-pager"),
        "ls-remote": Rule(unknown="-u --upload-pack --exec"),
        "fsck": Rule(writes="--lost-found"),
        "hash-object": Rule(writes="-w"),
        "archive": Rule(outputs="-o --output", unknown="--remote --exec"),
        "symbolic-ref": Rule(valued="-m", writes="-d --delete", limit=1),
        "branch": Rule(
            valued="--sort --format",
            writes="-d -D -m -M -c -C -f -u -t --delete --move --copy --force --set-upstream-to "
            "--unset-upstream --edit-description --track",
            reads=f"-l -a -r --all --remotes --show-current {LISTING}",
            limit=0,
        ),
        "tag": Rule(
            valued="-m -F -u --sort --format --message --file",
            attached="-n",
            writes="-d -a -s -f -m -F -u -e --delete --annotate --sign --force --message --file --edit",
            reads=f"-l -n -v --verify {LISTING}",
            limit=0,
        ),
        "config": Rule(
            verbs={
                "get list": READER,
                "set unset edit rename-section remove-section": WRITER,
                "*": Rule(
                    valued="-f -t --file --blob --type --default --comment --value --url",
                    writes="-e --edit --add --unset --unset-all --replace-all --rename-section "
                    "--remove-section",
                    reads="-l --list --get --get-all --get-regexp --get-urlmatch",
                    limit=1,
                    posix=True,
                ),
            }
        ),
        "reflog": Rule(verbs={"expire delete drop write": WRITER, "*": HISTORY}),
        "stash": Rule(verbs={"list show": HISTORY, "*": WRITER}),
        "remote": Rule(WRITES, only="-v --verbose", verbs={" show get-url": READER}),
        "worktree": Rule(
            WRITES,
            verbs={
                "list": READER,
                "prune": Rule(WRITES, valued="--expire", reads="-n --dry-run"),
                "add": Rule(WRITES, valued="-b -B --reason", changes=FIRST),
                "remove move": Rule(WRITES, changes=ALL),
            },
        ),
        "submodule": Rule(
            WRITES, only="-q --quiet --cached", verbs={" status summary": READER, "foreach": Rule(UNKNOWN)}
        ),
        "notes": Rule(WRITES, valued="--ref", verbs={" list show get-ref": READER}),
        "bisect": Rule(WRITES, verbs={"log terms": READER}),
        "rerere": Rule(WRITES, verbs={"status diff remaining": READER}),
        "sparse-checkout": Rule(WRITES, verbs={"list": READER}),
        "bundle": Rule(WRITES, verbs={"verify list-heads": READER}),
        "lfs": Rule(WRITES, verbs={"version": READER, "ls-files status env": Rule(UNKNOWN)}),
        "clean": Rule(WRITES, valued="-e --exclude", reads="-n --dry-run"),
        "add": Rule(
            WRITES,
            valued="--chmod --pathspec-from-file",
            writes="-p -i -e --patch --interactive --edit",
            reads="-n --dry-run",
        ),
        "rm mv prune": Rule(WRITES, valued="--pathspec-from-file --expire", reads="-n --dry-run"),
        "apply": Rule(
            WRITES,
            valued="-p -C --exclude --include --directory --whitespace",
            writes="--apply -3 --3way",
            outputs="--build-fake-ancestor",
            reads="--check --stat --numstat --summary",
        ),
        "format-patch": Rule(
            WRITES,
            valued="--subject-prefix --to --cc --signature --suffix",
            outputs="-o --output-directory --output",
            reads="--stdout",
        ),
        "push fetch commit": Rule(WRITES, valued="-m -o --message", unknown="--dry-run"),
        "clone": Rule(WRITES, valued="-b -o -c -j --branch --depth --origin --reference", changes=SECOND),
        "init": Rule(WRITES, valued="-b --initial-branch --template", changes=FIRST),
        "am checkout switch restore reset revert cherry-pick merge rebase pull mergetool stage": WRITER,
        "gc repack pack-refs prune-packed maintenance commit-graph filter-branch filter-repo replace": WRITER,
        "update-ref update-index read-tree write-tree commit-tree checkout-index merge-file mktag": WRITER,
        "mktree fast-import unpack-objects subtree": WRITER,
    },
)

# `git -c` settings that change only how things are shown.
DISPLAY_SETTINGS = tuple(
    """
    color. advice. log.date log.decorate log.follow log.abbrevcommit core.quotepath core.abbrev column.
    diff.renames diff.renamelimit diff.algorithm diff.noprefix diff.context diff.mnemonicprefix grep. status.
    i18n. safe.directory user.name user.email
    """.split()  # noqa: SIM905
)
QUIET_SETTINGS = ("core.pager=cat", "core.pager=", "core.fsmonitor=false")

# With only these options, the subcommand prints nothing but ids or names of refs.
# Those in NEED_A_FORMAT print more unless one of the long options is given.
NEED_A_FORMAT = ("branch", "for-each-ref", "log")
PRINTS_IDS = {
    "merge-base": "--fork-point --all --octopus",
    "rev-parse": "--short --verify --abbrev-ref --symbolic-full-name -q --quiet",
    "rev-list": "--max-parents --max-count --tags --all --first-parent --reverse --no-merges --before -n -1",
    "describe": "--tags --abbrev --always --match",
    "branch": "--show-current --format=%(refname:short)",
    "for-each-ref": "--format=%(refname) --format=%(refname:short)",
    "log": "--format=%H --format=%h --pretty=%H --pretty=%h -1 -n",
    "symbolic-ref": "--short -q",
}
