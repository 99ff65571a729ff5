"""File, text and system utilities, in their GNU and BSD forms."""

from treeward.guard.shell.classification import UNKNOWN, WRITES
from treeward.guard.shell.effects.rules import AFTER_FIRST, ALL, FIRST, READER, SECOND, WRITER, Rule, spread

AST_GREP = Rule(
    valued="-p -l -r -A -B -C --pattern --lang --rewrite --globs --selector",
    only="--json --heading --color --no-ignore",
    writes="-U -i --update-all --interactive",
)
FUSER = Rule(valued="-n --namespace", writes="-k --kill")

PROGRAMS = spread(
    {
        # No argument makes these write.
        ": true false echo pwd sleep yes seq expr cal numfmt basename dirname realpath readlink": READER,
        "cat tac nl head tail wc cut paste join comm tr fold fmt expand unexpand rev column pr tsort": READER,
        "grep egrep fgrep zgrep look jq bc od hexdump strings base32 cmp diff colordiff zcat gzcat": READER,
        "bzcat xzcat zipinfo ls dir eza exa lsd stat du df lsblk findmnt mountpoint namei lsattr": READER,
        "cksum sum md5 md5sum sha1sum sha224sum sha256sum sha384sum sha512sum shasum b2sum getfacl": READER,
        "which whereis type whatis apropos whoami id groups who w users last logname tty locale": READER,
        "uname nproc uptime free vmstat vm_stat iostat lscpu lsb_release sw_vers getconf getent": READER,
        "printenv ps pgrep pidof pstree netstat lslocks locate mdfind mdls pbpaste tput clear": READER,
        "readelf objdump size otool tokei shellcheck dig nslookup host ping dpkg-query": READER,
        "times dirs help col ldd zegrep zfgrep bzgrep xzgrep zstdcat zdiff c++filt addr2line": READER,
        "lspci lsusb lsmod pwdx pmap b3sum factor": READER,
        # Readers with an option or an operand that writes.
        "sort": Rule(
            valued="-k -t -S -T --key --field-separator", outputs="-o --output", unknown="--compress-program"
        ),
        "uniq": Rule(valued="-f -s -w --skip-fields --skip-chars --check-chars", limit=1, changes=SECOND),
        "shuf": Rule(valued="-n -i", outputs="-o --output"),
        "base64 iconv": Rule(outputs="-o --output"),
        "xxd": Rule(valued="-c -g -l -n -o -s -cols -len -seek", whole=True, limit=1, changes=SECOND),
        "diffstat": Rule(outputs="-o -e"),
        "tree": Rule(outputs="-o", writes="-R"),
        "file": Rule(writes="-C --compile"),
        "pkg-config pkgconf": Rule(outputs="--log-file"),
        "ast-grep": Rule(verbs={"run *": AST_GREP, "new test lsp scan": Rule(UNKNOWN)}),
        "openssl": Rule(
            UNKNOWN,
            verbs={
                "version": READER,
                "x509 crl dgst sha256 md5 verify": Rule(
                    whole=True,
                    valued="-in -inform -CAfile -ext",
                    only="-noout -text -subject -issuer -dates -enddate -startdate -serial "
                    "-fingerprint -sha256",
                    outputs="-out",
                ),
            },
        ),
        "nm": Rule(unknown="--plugin"),
        "rg": Rule(
            valued="-e -f -g -t -T -m -A -B -C -r -M --regexp --glob --iglob --type --max-count",
            unknown="--pre --hostname-bin",
            version="-V",
        ),
        "ag ack": Rule(unknown="--pager --output --ackrc"),
        "bat batcat": Rule(valued="-l -r", unknown="--pager --generate-config-file --config-file"),
        "man": Rule(only="-a -f -k -w"),
        "cloc": Rule(only="--exclude-dir --include-lang --exclude-lang --by-file --quiet --json --vcs"),
        "yq": Rule(valued="-o -p -I", writes="-i --inplace --in-place -s --split-exp", changes=AFTER_FIRST),
        "xmllint": Rule(whole=True, outputs="-o -output --output", unknown="-shell --shell"),
        "hostname": Rule(only="-f -s -i -I -d -A --fqdn --short", limit=0),
        "arch mount": Rule(only="", limit=0),
        "fuser": FUSER,
        "lsof": Rule(unknown="-D"),
        "ss": Rule(writes="-K --kill", outputs="-D --diag"),
        "top": Rule(UNKNOWN, reads="-b -l"),
        "dmesg": Rule(only="-T -H -k -l -x -t --ctime --level --color"),
        "nvidia-smi": Rule(whole=True, only="-L -q --query-gpu --query-compute-apps --format", limit=0),
        "journalctl": Rule(
            valued="-u -n -p -o -t -g --unit --lines --since --until --priority --output --grep",
            only="-b -e -f -k -q -r -x --no-pager --user --boot --reverse --disk-usage --list-boots",
        ),
        "systemctl": Rule(
            WRITES,
            only="--user --no-pager --failed",
            verbs={
                " status show cat is-active is-enabled is-failed": READER,
                "list-units list-unit-files list-timers": READER,
            },
        ),
        "crontab": Rule(WRITES, only="", reads="-l", writes="-r -e"),
        "dpkg": Rule(WRITES, only="", reads="-l -L -s -S --list --status --print-architecture"),
        "apt apt-get": Rule(WRITES, verbs={"list show search policy": Rule(unknown="-o -c")}),
        "apt-cache": Rule(
            UNKNOWN,
            verbs={"show search policy depends rdepends madison": Rule(unknown="-o -c -p -s")},
        ),
        "brew": Rule(
            WRITES, verbs={"list ls": READER, "info search outdated deps": Rule(UNKNOWN)}, version="--prefix"
        ),
        # macOS.
        "system_profiler ioreg vmmap dyld_info dwarfdump": READER,
        "plutil": Rule(
            WRITES, whole=True, valued="-o -convert -extract -expect", reads="-p -lint -type -help"
        ),
        "defaults": Rule(
            WRITES,
            whole=True,
            valued="-host",
            only="-currentHost",
            verbs={"read read-type domains find": READER},
        ),
        "xattr": Rule(only="-l -p -r -s -v -x", writes="-w -d -c", changes=slice(-1, None)),
        "codesign": Rule(
            WRITES,
            attached="-v",
            valued="-s --sign --entitlements -r",
            writes="-s -f --sign --force --remove-signature --extract-certificates",
            unknown="--entitlements -r --file-list",
            benign="--entitlements=- --entitlements=:- -r=-",
            reads="-d -v --display --verify",
        ),
        "lipo": Rule(WRITES, whole=True, outputs="-o -output", reads="-info -archs -detailed_info"),
        "sips": Rule(WRITES, valued="-s", only="-1", reads="-g --getProperty", writes="-s -z -Z -r -o --out"),
        "spctl": Rule(WRITES, valued="-t --type", only="-v", reads="-a --assess --status"),
        "xcode-select": Rule(WRITES, only="", reads="-p -v --print-path"),
        "xcodebuild": Rule(UNKNOWN, whole=True, only="", reads="-version -showsdks"),
        "xcrun": Rule(
            UNKNOWN,
            valued="--sdk -f --find",
            only="--show-sdk-path --show-sdk-version",
            verbs={"": READER, "simctl": Rule(WRITES, verbs={"list": READER})},
        ),
        "pkgutil": Rule(WRITES, only="", reads="--pkgs --pkg-info --files --file-info --check-signature"),
        "scutil": Rule(WRITES, only="", reads="--get --dns --proxy"),
        "launchctl": Rule(WRITES, verbs={"list print print-disabled getenv version": READER}),
        "diskutil csrutil": Rule(WRITES, verbs={"list info status": READER}),
        # The network.
        "curl": Rule(
            valued="-H -A -m -u -e -r -w -X --header --user-agent --max-time --connect-timeout --retry "
            "--write-out --request --url",
            only="-s -S -L -f -I -i -v -k -g -N -4 -6 --silent --show-error --location --fail --head "
            "--include --verbose --insecure --compressed --fail-with-body",
            outputs="-o --output -D --dump-header -c --cookie-jar",
            writes="-O --remote-name -X --request -d --data --data-raw --data-binary --json -F --form -T",
            benign="-X=GET -X=HEAD --request=GET -o=- -D=-",
        ),
        "wget": Rule(WRITES, chdir="-P --directory-prefix", outputs="-O --output-document", benign="-O=-"),
        # Writers.
        "rm rmdir unlink": Rule(WRITES, changes=ALL, unlinks=True),
        "mkdir mkfifo mknod": Rule(WRITES, valued="-m --mode", changes=ALL),
        "touch": Rule(WRITES, valued="-d -r -t --date --reference", changes=ALL),
        "truncate shred": Rule(WRITES, valued="-s -r -n --size --reference", changes=ALL),
        "chown chgrp chflags": Rule(WRITES, changes=AFTER_FIRST),
        "split csplit": Rule(WRITES, valued="-a -b -C -l -n", changes=SECOND),
        "patch": Rule(
            WRITES,
            valued="-i -p -F -B -D -V -Y -z -g --input --strip",
            chdir="-d --directory",
            outputs="-o --output -r --reject-file",
            reads="--dry-run",
            changes=FIRST,
        ),
        "gzip gunzip bzip2 bunzip2 xz unxz": Rule(
            WRITES, valued="-S --suffix", reads="-c -l -t --stdout --list --test", changes=ALL
        ),
        "zstd unzstd": Rule(WRITES, outputs="-o", unknown="-c -l -t --stdout"),
        "zip": Rule(WRITES, changes=FIRST),
        "dos2unix unix2dos sponge vi vim nvim nano emacs ed ex trash": Rule(WRITES, changes=ALL),
        "apply_patch mktemp chattr setfacl rename scp sftp pbcopy": WRITER,
        "kill": Rule(WRITES, whole=True, only="", reads="-0 -l"),
        "pkill killall renice reboot shutdown halt poweroff umount service at": WRITER,
    }
)

# These have a function of their own in `utilities`, which reads their arguments by the rule.
SED = Rule(
    valued="-e -f --expression --file",
    attached="-i -I",
    writes="-i -I --in-place",
    unknown="-f --file",
    only="-n -E -r -s -u -z --quiet --silent --regexp-extended --separate --null-data --posix --sandbox",
)
AWK = Rule(valued="-F -v -f -i --field-separator --assign", unknown="-f -i", only="--csv", posix=True)
PERL = Rule(UNKNOWN, valued="-e -E -I", attached="-i -M -m -F -x -C -d -D", posix=True)
DATE = Rule(
    valued="-d -f -r -v -z --date --file --reference --rfc-3339", attached="-I", writes="-s --set", reads="-j"
)
SYSCTL = Rule(only="-a -n -e -h -N", writes="-w -p --system")
UNZIP = Rule(WRITES, valued="-P -d", writes="-T", reads="-l -p -t -v -Z", posix=True)
UNZIP_DESTINATION = Rule(chdir="-d")
PLIST_BUDDY = Rule(valued="-c", only="-x")
WGET_TO_OUTPUT = Rule(
    valued="-O -T -t -U --output-document --header --timeout --tries", only="-q -S --quiet --server-response"
)
SQLITE = Rule(whole=True, valued="-separator", only="-readonly -header -column -json -csv -line -box -table")
SQLITE_READS = ("select", "explain", ".schema", ".tables", ".indexes", ".dump", ".dbinfo")
SQLITE_WRITES = ("insert", "update", "delete", "replace", "create", "alter", "drop", "vacuum", ".import")
FD_RUNS = ("-x", "-X", "--exec", "--exec-batch")
FD = Rule(valued="-e -t -d -E --extension --exclude", unknown=" ".join(FD_RUNS))
TEE = Rule(WRITES)
TAR = Rule(
    valued="-f -C -T -X --file --directory --exclude --files-from --strip-components",
    only="-t -x -c -r -u -O -v -z -j -J -a -p --list --extract --create --to-stdout --verbose --gzip --zstd "
    "--wildcards",
)
COPY = Rule(WRITES, valued="-t -S --target-directory --suffix")
INSTALL = Rule(WRITES, valued="-t -S -m -o -g --target-directory --suffix --mode --owner --group")
RSYNC = Rule(WRITES, valued="-e -f --rsh --filter --exclude --include --exclude-from --files-from")

FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
FIND_OUTPUTS = ("-fprint", "-fprint0", "-fprintf", "-fls")
FIND_VALUED = """
    -name -iname -path -ipath -wholename -iwholename -regex -iregex -lname -ilname -type -xtype -size -perm
    -user -group -newer -newermt -mtime -mmin -atime -amin -ctime -cmin -maxdepth -mindepth -printf -samefile
""".split()  # noqa: SIM905

# Programs that run their operands as a command. `limit` counts the operands that come before it.
WRAPPERS = spread(
    {
        "command": Rule(only="-p", reads="-v -V"),
        "builtin noglob nocorrect coproc busybox chronic": Rule(only=""),
        "exec": Rule(only="-c -l"),
        "env": Rule(valued="-u --unset", chdir="-C --chdir", only="-i -0 --ignore-environment --null"),
        "time": Rule(valued="-f --format", outputs="-o --output", only="-p -v -l -a --verbose"),
        "timeout gtimeout": Rule(
            valued="-s -k --signal --kill-after", only="-v --foreground --preserve-status", limit=1
        ),
        "nice": Rule(valued="-n --adjustment", only="-0 -1 -2 -3 -4 -5 -6 -7 -8 -9"),
        "ionice": Rule(valued="-c -n", only="-t"),
        "stdbuf": Rule(valued="-i -o -e", only=""),
        "setsid caffeinate": Rule(only="-f -w -i -d -s"),
        "nohup": Rule(UNKNOWN),
        "flock": Rule(WRITES, valued="-w -E", limit=1),
        "sudo doas": Rule(UNKNOWN, valued="-u -g -p -C -h --user", chdir="-D --chdir"),
        "strace ltrace": Rule(UNKNOWN, valued="-e -p -s", outputs="-o"),
        "xargs": Rule(
            valued="-I -J -n -L -P -s -d -a -E --max-args --max-procs --delimiter --arg-file",
            attached="-i",
            only="-0 -r -t -x --null --no-run-if-empty --verbose",
        ),
    }
)
SHELL_WRAPPERS = ("command", "builtin", "noglob", "nocorrect", "time")  # a `cd` behind these still counts

SHELLS = ("bash", "zsh", "sh", "dash", "ksh", "fish")
SHELL = Rule(valued="-o", only="-c -e -u -x -v -l -f -n --login --norc --noprofile", posix=True)
SHELL_OPTIONS = ("errexit", "nounset", "pipefail", "xtrace", "verbose", "noglob", "noclobber", "errtrace")

# The language of each interpreter, by its name without a version.
INTERPRETERS = {
    **dict.fromkeys(("python", "pypy"), "python"),
    **dict.fromkeys(("node", "nodejs", "bun", "deno", "tsx", "ts-node"), "javascript"),
    **{name: name for name in ("ruby", "perl", "php")},
}

# rtk shortens the output of the command that follows it. These of its commands are its own.
RTK = Rule(only="-u -v --ultra-compact --verbose --skip-env", posix=True)
RTK_READERS = ("read", "smart", "json", "deps", "env", "log", "discover")
RTK_GAIN = Rule(writes="--reset")
RTK_RUNNERS = ("err", "test", "summary")  # these give the rest to a shell

# Programs that start others in ways of their own. Their arguments are searched for calls of treeward.
LAUNCHERS = """
    uv uvx pipx poetry pdm hatch pipenv conda mamba micromamba pixi mise direnv nix nix-shell npx pnpm yarn
    tmux screen script expect unbuffer watch parallel su runuser ssh unshare nsenter chroot taskset chrt
    systemd-run fd fdfind hyperfine
""".split()  # noqa: SIM905

SET = Rule(valued="-o", only="-e -u -x -v -f -C -E", posix=True)
# Builtins, with the arguments beside numbers that leave them harmless.
REPORTING_BUILTINS = {
    "wait": ("-n",),
    "jobs": ("-l", "-p"),
    "hash": ("-r",),
    "history": (),
    "umask": ("-S",),
    "ulimit": ("-a", "-n", "-u", "-s", "-c", "-v", "-Sn", "-Hn"),
    "shopt": ("-s", "-u", "globstar", "dotglob"),
}
