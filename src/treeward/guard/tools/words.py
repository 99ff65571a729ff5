"""What the words in a tool's name, and in the names of its arguments, say about it."""


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


READING = _words("""
    analyse analyze ask audit blame browse callees callers cat check compare count definition definitions
    dependencies describe diagnostic diagnostics diff exists explain explore fetch find get glob grep head
    history hover info inspect lint list load locate log logs look lookup ls metadata open outline overview
    parse peek preview query read recall references resolve retrieve review scan search show size snapshot
    stat stats status structure summarise summarize summary symbols tail trace tree validate verify view watch
    activate branch branches chat codereview consult navigate next pack render screenshot think
""")
# A reader whose name ends in one of these makes the file that it names, unless it is inspecting that.
CAPTURES = (["screenshot"], ["snapshot"], ["trace"])
INSPECTING = _words("analyse analyze compare describe load open parse read view")
# These change something elsewhere, and only read the local files that they name.
SENDING = _words("artifact attach comment deploy email index ingest notify post publish reply send upload")
WRITING = _words("""
    add append apply checkout chmod clean clear clone commit compress convert copy cp create delete download
    dump edit erase export extract fix format generate init insert install make merge mkdir modify move mv
    overwrite patch prepend pull put rebase refactor reformat remove rename replace reset restore revert
    rewrite rm rmdir save scaffold set stage stash touch trash truncate undo unlink unzip update write zip
""")
# These leave their source as it is.
COPYING = _words("compress convert copy cp export extract unzip zip")
# These take their source away, with all that lies below it.
REMOVING = _words("delete erase move mv remove rename rm rmdir trash unlink")
RUNNING = _words("bash cmd command exec execute process run sh shell terminal")

# The last word of an argument that holds a path.
PATH = _words("""
    cwd dir directories directory dirs file filename filenames filepath files outdir outfile path paths
    workdir worktree
""")
# Before `path`, these make it no file's.
NO_FILE = _words("api field json key name node symbol url xml")
# These hold a path if the tool's name speaks of files.
ENDS = _words("dest destination dst from source src target to")
# These hold one if it starts with a slash or a dot, or ends as a file's name does.
MAYBE_PATH = ENDS | _words(
    "folder input location notebook out output project repo repository root uri workspace"
)
SUFFIXES = _words(
    "csv docx gif html ipynb jpeg jpg js json log md pdf png py svg toml ts txt xlsx xml yaml yml zip"
)
OUTPUT = _words("dest destination download dst export new out outdir outfile output save target to")
# A reader with such an argument writes there.
SAVED_TO = _words("dest destination download export out outdir outfile output save")
# These say where the call's other paths start from.
BASE = _words("base cwd project repo repository root workdir working workspace worktree")
# An argument that starts with one of these shows that the call is about another machine or a service.
REMOTE = _words("""
    bucket channel cluster connection container drive host hostname instance issue owner pod pull remote
    sandbox server site ssh vault vm
""")
RECORD_IDS = [["id"], *([each, "id"] for each in ("account", "document", "folder", "page", "project"))]
# So does one of these in the tool's name, which has the server's.
SERVICES = _words("""
    bitbucket box confluence database db docker drive dropbox e2b firestore gdrive gitea github gitlab jira
    k8s kubernetes linear memory mongodb mysql notion obsidian onedrive postgres redis remote s3 sandbox
    sharepoint slack sql ssh supabase
""")
CONTENT = _words("body code content contents data diff edits patch replacement text")
ACTION = _words("action cmd command method mode op operation")

# The rest is for calls that name no local path.

# With no path to write, these only make an answer.
_ANSWERING = _words("artifact compress convert download dump export extract format generate unzip zip")
_ORDERING = _words("""
    abort approve archive assign cancel close destroy disable dismiss drop enable finish forget fork grant
    invite kill mark migrate pause promote purge push reject remember reopen rerun restart resume retry revoke
    rollback scale schedule start stop store submit terminate transition trigger uninstall upgrade upsert
""")
CHANGING = (WRITING | SENDING | _ORDERING) - _ANSWERING
EXECUTING = _words("eval evaluate exec execute run")
# These are often a name's noun, so a later verb outranks them, as in commit_list or run_query.
ALSO_NOUNS = EXECUTING | _words("""
    archive comment commit deploy email index patch post schedule stage start stash store trigger
""")
# With one of these in its own name, or in its server's, a tool that changes something changes the project.
PROJECT = _words("cell code file files git notebook patch python script symbol tests")
PROJECT_SERVERS = _words("filesystem git ide jetbrains jupyter repl serena")
# A browser's pages, and an agent's own notes and helpers, are nobody's work.
BROWSERS = _words("browser chrome devtools playwright puppeteer")
OWN_AFFAIRS = _words("agent agents goal plan question subagent thinking thought todo todos")
NUMBERED = _words("pid pids port ports signal")
ENDING = _words("end kill stop terminate")
DATABASES = _words("""
    bigquery clickhouse cypher database db duckdb mariadb mssql mysql neon postgres postgresql snowflake sql
    sqlite supabase
""")
SQL_CHANGES = _words("""
    alter call copy create delete detach do drop exec execute grant insert merge reindex rename replace revoke
    truncate update upsert vacuum
""")


def split(name: str) -> list[str]:
    """The words of snake_case, kebab-case and camelCase alike, in lower case."""
    spaced = (
        " " if not letter.isalnum() else f" {letter}" if letter.isupper() and before.islower() else letter
        for before, letter in zip(f" {name}", name, strict=False)
    )
    return "".join(spaced).lower().split()
