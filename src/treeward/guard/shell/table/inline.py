"""Interpreters, and the functions by which their programs change a path, as data."""

from treeward.guard.shell.effects.rules import Rule
from treeward.guard.shell.table import system


def _names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# For each language, how to read its interpreter's arguments, and the options that take a program.
OPTIONS = {
    "python": (Rule(valued="-c -m -W -X", posix=True), ("-c",)),
    "javascript": (
        Rule(valued="-e -p -r --eval --print --require --import --input-type", posix=True),
        ("-e", "-p", "--eval", "--print"),
    ),
    "ruby": (Rule(valued="-e -r -I", attached="-i", posix=True), ("-e",)),
    "perl": (system.PERL, ("-e", "-E")),
    "php": (Rule(valued="-r -d", posix=True), ("-r",)),
}

# A name with a dot counts only after that module, since lists and strings have such methods too.
WRITE_FIRST = _names("""
    appendFile chmod createWriteStream ensureDir extractall file_put_contents imwrite makedirs mkdir mkdir_p
    outputFile save_pretrained savefig savetxt toFile to_csv to_excel to_json to_parquet to_pickle touch
    truncate writeFile writeJson writeTextFile Bun.write File.binwrite File.write IO.write
""")
WRITE_SECOND = _names("copy copy2 copyFile copyfile copytree cp cp_r symlink unpack_archive urlretrieve")
REMOVE_FIRST = _names("""
    removedirs rm rm_f rm_r rm_rf rmdir rmtree unlink Deno.remove File.delete fs.remove os.remove
""")
MOVE = _names("move mv rename renames os.replace")
# Methods of a path.
WRITE_OWN = _names("chmod mkdir symlink_to touch write_bytes write_text")
REMOVE_OWN = _names("rename rmdir unlink")
OPEN = _names("open fopen ZipFile File.new")

JOIN = _names("Path PosixPath PurePath Pathname.new path.join path.resolve File.join join resolve")
SAME = _names(
    "absolute abspath as_posix expand_path expanduser normalize normpath realpath resolve sorted str list"
)
LIST = _names("glob iglob iterdir rglob")
HOME = _names("Path.home Dir.home homedir")
RUN = _names("""
    Popen check_call check_output execFile execSync popen shell_exec spawn system child_process.exec
    subprocess.call subprocess.run
""")
