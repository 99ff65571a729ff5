"""Programs whose arguments are too irregular for the command table."""

from treeward.guard.shell import acts
from treeward.guard.shell.classification import READS, UNKNOWN, WRITES
from treeward.guard.shell.effects import scripts, values
from treeward.guard.shell.effects.apply import apply, check_options, enter, run_verb, write
from treeward.guard.shell.effects.rules import Arguments
from treeward.guard.shell.effects.state import Shell
from treeward.guard.shell.table import system


def sed(shell: Shell, name: str, words: list[str]) -> None:
    arguments = Arguments(system.SED, words)
    operands = arguments.operands
    in_place = arguments.given(system.SED.writes)
    if in_place and operands and operands[0][:1] in ("", ".") and "/" not in operands[0]:
        operands = operands[1:]  # BSD's suffix for backups
    pieces = arguments.values("-e", "--expression")
    if not pieces and not arguments.given(system.SED.unknown):
        pieces, operands = operands[:1], operands[1:]
    elif operands and not words[0].startswith("-"):
        shell.runs(UNKNOWN, "BSD sed would take the first operand for its script")
    if in_place:
        write(shell, f"{name} {in_place[0][0]} writes", operands)
    _scan(shell, name, scripts.Sed, "\n".join(pieces))
    check_options(shell, name, arguments)


def awk(shell: Shell, name: str, words: list[str]) -> None:
    arguments = Arguments(system.AWK, words)
    if "inplace" in arguments.values("-i"):
        write(shell, f"{name} -i inplace writes", arguments.operands[1:])
    elif arguments.operands and not arguments.values("-f"):
        _scan(shell, name, scripts.Awk, arguments.operands[0])
    check_options(shell, name, arguments)


def _scan(shell: Shell, name: str, language: type[scripts.Script], text: str) -> None:
    script = language(values.with_digits(text), shell.budget)
    if not values.is_literal(script.text):
        shell.runs(UNKNOWN, f"the {name} script is computed")
        return
    script.scan()
    for path in script.files:
        shell.output(path, f"the {name} script writes a file")
    if script.doubt:
        shell.runs(UNKNOWN, f"the {name} script {script.doubt}")


def perl(shell: Shell, name: str, words: list[str]) -> None:
    arguments = Arguments(system.PERL, words)
    if arguments.values("-i"):
        write(shell, f"{name} -i writes", arguments.operands[0 if arguments.values("-e", "-E") else 1 :])
    elif words != ["-v"]:
        shell.runs(UNKNOWN, f"{name} is not a known reader")


def date(shell: Shell, name: str, words: list[str]) -> None:
    arguments = Arguments(system.DATE, words)
    sets = not arguments.asks_to_read() and any(word[:1] != "+" for word in arguments.operands)
    if arguments.given(system.DATE.writes) or (sets and not arguments.hidden):
        shell.runs(WRITES, "it sets the clock")
    check_options(shell, name, arguments)


def sysctl(shell: Shell, name: str, words: list[str]) -> None:
    apply(shell, name, system.SYSCTL, words)
    if any("=" in word or not values.is_literal(word) for word in words):
        shell.runs(WRITES, "it changes a kernel setting")


def unzip(shell: Shell, name: str, words: list[str]) -> None:
    with shell.subshell():
        enter(shell, Arguments(system.UNZIP_DESTINATION, words))  # the one option that may come last
        apply(shell, name, system.UNZIP, words)


def curl(shell: Shell, name: str, words: list[str]) -> None:
    rule = system.PROGRAMS[name]
    apply(shell, name, rule, words)
    for template in Arguments(rule, words).values("-w", "--write-out"):
        if "%output" in template or template.startswith("@") or not values.is_literal(template):
            shell.runs(UNKNOWN, "curl --write-out can write a file")


def wget(shell: Shell, name: str, words: list[str]) -> None:
    prints = Arguments(system.WGET_TO_OUTPUT, words).values("-O", "--output-document") == ["-"]
    apply(shell, name, system.WGET_TO_OUTPUT if prints else system.PROGRAMS[name], words)


def sqlite3(shell: Shell, name: str, words: list[str]) -> None:
    """Even with -readonly, some statements and functions write other files."""
    arguments = Arguments(system.SQLITE, words)
    text = ";".join(arguments.operands[1:]).lower()
    statements = [each.split()[0] for each in text.replace("\n.", ";.").split(";") if each.strip()]
    plain = values.is_literal(text) and not any(word in text for word in ("writefile", "edit(", "load_ext"))
    if not arguments.values("-readonly") and _changes_database(text or (shell.input or "").lower()):
        shell.target("".join(arguments.operands[:1]))
    if not (
        arguments.values("-readonly") and plain and statements and set(statements) <= set(system.SQLITE_READS)
    ):
        shell.runs(UNKNOWN, f"{name} is a reader only with -readonly and a query")
    check_options(shell, name, arguments)


def _changes_database(text: str) -> bool:
    statements = text.replace("\n.", ";.").split(";")
    return any(each.lstrip().startswith(system.SQLITE_WRITES) for each in statements)


def jj(shell: Shell, name: str, words: list[str]) -> None:
    from treeward.guard.shell.table.tools import JJ, JJ_READERS, JJ_WITHOUT_SNAPSHOT

    arguments = Arguments(JJ, words)
    with shell.subshell():
        enter(shell, arguments)
        verbs = {" ".join(arguments.operands[:count]) for count in (1, 2, 3)}
        if verbs.isdisjoint((*JJ_READERS, *JJ_WITHOUT_SNAPSHOT)):
            shell.runs(UNKNOWN, f"{name} is not a known reader")
        elif verbs.isdisjoint(JJ_WITHOUT_SNAPSHOT) and not arguments.values("--ignore-working-copy"):
            shell.runs(WRITES, "jj first records the working copy, unless you add --ignore-working-copy")
        check_options(shell, name, arguments)


def gh(shell: Shell, name: str, words: list[str]) -> None:
    from treeward.guard.shell.table import tools

    if words[:1] != ["api"]:
        apply(shell, name, tools.PROGRAMS[name], words)
        return
    arguments = Arguments(tools.GH_API, words[1:])
    fields, bodies = arguments.values("-f", "-F", "--field", "--raw-field"), arguments.values("--input")
    method = [*("POST" if fields or bodies else "GET",), *arguments.values("-X", "--method")][-1].upper()
    if arguments.operands == ["graphql"]:  # it is a POST even when it only asks
        queries = [field.removeprefix("query=") for field in fields if field.startswith("query=")]
        unseen = (query[:1] == "@" or not values.is_literal(values.with_digits(query)) for query in queries)
        if any(
            "mutation" in query.replace("{", " ").replace("(", " ").replace("}", " ").split()
            for query in queries
        ):
            shell.runs(WRITES, "a GraphQL mutation writes")
        elif bodies or any(unseen) or not all(values.is_literal(each.partition("=")[0]) for each in fields):
            shell.runs(WRITES, "this query may be a mutation, since the command does not show all of it")
    elif method not in ("GET", "HEAD"):
        shell.runs(WRITES, f"gh api sends a {method} request; to only read, give it -X GET")
    check_options(shell, "gh api", arguments)


def plutil(shell: Shell, name: str, words: list[str]) -> None:
    rule = system.PROGRAMS[name]
    arguments = Arguments(rule, words)
    outputs, extracts = arguments.values("-o"), arguments.values("-extract")
    if outputs == ["-"] or (extracts and not outputs and arguments.operands[:1] == ["raw"]):
        check_options(shell, name, arguments)
    elif outputs or not arguments.asks_to_read():
        write(shell, f"{name} writes", outputs or arguments.operands[-1:])


def plist_buddy(shell: Shell, name: str, words: list[str]) -> None:
    arguments = Arguments(system.PLIST_BUDDY, words)
    orders = [order.lower().partition(" ")[0] for order in arguments.values("-c")]
    if set(orders) != {"print"}:
        write(shell, f"{name} writes", arguments.operands)
    check_options(shell, name, arguments)


def tee(shell: Shell, name: str, words: list[str]) -> None:
    for path in Arguments(system.TEE, words).operands:
        shell.output(path, f"{name} writes a file")


def dd(shell: Shell, name: str, words: list[str]) -> None:
    for word in words:
        key, _, path = word.partition("=")
        if key == "of":
            shell.output(path, f"{name} of= writes a file")
        elif not values.is_literal(key) or values.WORDS in word:
            shell.runs(UNKNOWN, f"a computed argument could make {name} write")


def chmod(shell: Shell, name: str, words: list[str]) -> None:
    operands = [word for word in words if not word.startswith("-")]
    mode_has_dash = any(word[:2] in ("-x", "-w", "-r") or word.startswith("--reference") for word in words)
    write(shell, f"{name} writes", operands if mode_has_dash else operands[1:])


def copy(shell: Shell, name: str, words: list[str]) -> None:
    """cp, mv, ln, install and rsync: all but the last operand are sources."""
    rule = {"install": system.INSTALL, "rsync": system.RSYNC}.get(name, system.COPY)
    arguments = Arguments(rule, words)
    if name == "rsync" and arguments.values("-n", "--dry-run"):
        shell.runs(UNKNOWN, "rsync is not a known reader")
        return
    sources = arguments.operands
    destinations = [] if name == "rsync" else arguments.values("-t", "--target-directory")
    if name == "install" and arguments.values("-d", "--directory"):
        destinations = sources
    elif not destinations and len(sources) > 1:
        sources, destinations = sources[:-1], sources[-1:]
    if name == "rsync":
        destinations = [path for path in destinations if ":" not in path.partition("/")[0]]
    replaces_link = name == "ln" and bool(arguments.values("-n", "-h", "-T", "--no-dereference"))
    write(shell, f"{name} writes", destinations, follow=not replaces_link)
    if name == "mv" or arguments.values("--remove-source-files"):
        write(shell, f"{name} writes", sources, follow=False)


def tar(shell: Shell, name: str, words: list[str]) -> None:
    if words and not words[0].startswith("-") and values.is_literal(words[0]):
        # In the old form, the first word's letters take their values from the words that follow.
        letters, rest, words = words[0][:100], words[1:], []
        for letter in letters:
            words += (
                ["-" + letter, rest.pop(0)] if "-" + letter in system.TAR.valued and rest else ["-" + letter]
            )
        words += rest
    arguments = Arguments(system.TAR, words)
    archives = [path for path in arguments.values("-f", "--file") if path != "-"]
    if arguments.values("-c", "-r", "-u", "-A", "--create", "--append", "--update", "--delete"):
        for path in archives:
            shell.output(path, f"{name} writes an archive")
    elif arguments.values("-x", "--extract", "--get") and not arguments.values("-O", "--to-stdout"):
        with shell.subshell():
            for directory in arguments.values("-C", "--directory"):
                shell.change_directory(directory)
            shell.runs(WRITES, f"{name} extracts files")
        return
    if any(":" in path for path in archives):
        shell.runs(UNKNOWN, f"{name} may reach this archive through a remote shell")
    check_options(shell, name, arguments)


def git(shell: Shell, name: str, words: list[str]) -> None:
    from treeward.guard.shell.table.git import DISPLAY_SETTINGS, GIT, QUIET_SETTINGS

    arguments = Arguments(GIT, words)
    with shell.subshell():
        for directory in arguments.values("-C"):
            shell.change_directory(directory)
        places = [shell.variables[key] for key in ("GIT_DIR", "GIT_WORK_TREE") if key in shell.variables]
        shell.also_changes = (*places, *arguments.values("--git-dir", "--work-tree"))
        run_verb(shell, name, GIT, arguments.operands)
        check_options(shell, name, arguments)
        for setting in arguments.values("-c"):
            if not (setting.lower().startswith(DISPLAY_SETTINGS) or setting in QUIET_SETTINGS):
                shell.doubt("git -c can make git run other programs")
        verb = "".join(arguments.operands[:1])
        if shell.findings.effect != READS and (verb in acts.GIT_VERBS or verb not in GIT.verbs):
            from treeward.guard.shell.acts import git

            for directory in shell.also_changes:
                shell.change_directory(directory)
            git.note(shell, verb, arguments.operands[1:], arguments.values("-c"))
        shell.staged |= verb in ("add", "apply", "rm", "mv")
        shell.also_changes = ()


HANDLERS = {
    **dict.fromkeys(("cp", "mv", "ln", "install", "rsync"), copy),
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), awk),
    **dict.fromkeys(("sed", "gsed"), sed),
    **dict.fromkeys(("tar", "gtar", "bsdtar"), tar),
    **{handler.__name__: handler for handler in (perl, date, sysctl, unzip, curl, tee, dd, chmod, git)},
    "gh": gh,
    "jj": jj,
    "wget": wget,
    "sqlite3": sqlite3,
    "plutil": plutil,
    "PlistBuddy": plist_buddy,
}
