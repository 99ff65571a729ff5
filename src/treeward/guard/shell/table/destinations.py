"""How tools are told where to write, as data. A long option is in lower case, with no dash or underscore."""


def _names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# In any tool, the value of one of these is written.
OUTPUTS = _names("""
    -o basetemp builddir cachedir coveragedirectory coverprofile declarationdir dest destdir destination
    distdir junitxml logfile out outdir outfile outpath output outputdir outputdirectory outputfile
    outputfolder outputpath reportdir resultsdir sitedir targetdir tsbuildinfofile
""")
OWN_OUTPUTS = {
    "javac": _names("-d"),
    "tsup": _names("-d"),
    "babel": _names("-d"),
    "hugo": _names("-d"),
    "mkdocs": _names("-d"),
    "pip": _names("-t -d -w target prefix root python"),
    "protoc": _names("pythonout goout jsout javaout cppout"),
}

# The tool works on the project that one of these names, as if it ran there.
PROJECTS = _names("chdir cwd manifestpath")
OWN_PROJECTS = {
    "cargo": _names("-C root"),
    "tsc": _names("-p -b project build"),
    "cmake": _names("-B build"),
    "ctest": _names("testdir"),
    "meson": _names("-C"),
    "mvn": _names("-f file"),
    "mvnw": _names("-f file"),
    "gradle": _names("-p projectdir"),
    "gradlew": _names("-p projectdir"),
    "dotnet": _names("project"),
    "swift": _names("packagepath"),
    "poetry": _names("-C -P directory project"),
    "pdm": _names("-p project"),
    "composer": _names("-d workingdir"),
    "bundle": _names("gemfile"),
    "just": _names("-d workingdirectory"),
}
VARIABLES = {"cargo": ("CARGO_TARGET_DIR",), "uv": ("UV_PROJECT_ENVIRONMENT",), "go": ("GOBIN",)}

# With one of these options or verbs, a tool changes its operands.
REWRITES = _names("apply applyunsafe autocorrect autocorrectall autofix fix inplace write writechanges")
REWRITING_VERBS = _names("fix fmt format lint:fix")
REWRITERS = _names("pyupgrade rustfmt stylua swiftformat virtualenv") | {
    *("cargo new", "cargo init", "dotnet build", "dotnet publish", "uv venv", "uv init", "vite build")
}
PRINT_BY_DEFAULT = _names("biome")  # `biome format` writes only with --write
ONLY_LOOKS = _names("check checkonly diff dryrun help listfilesonly noemit showconfig verifynochanges")
# An option that ends in one of these names something to read.
INPUTS = (
    "-c",
    "config",
    "configfile",
    "configpath",
    "ignorepath",
    "rules",
    "schema",
    "from",
    "input",
    "source",
)
RUN_A_SCRIPT = _names("python node bun deno tsx ts-node ruby php")
