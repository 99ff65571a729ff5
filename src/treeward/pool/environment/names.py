"""The variables that decide whose code runs. Any other may name a credential or a setting, so it stays."""

# Lists of places to search, separated by colons.
SEARCH_PATHS = (
    *("PATH", "_OLD_VIRTUAL_PATH", "PYTHONPATH", "MYPYPATH", "NODE_PATH", "RUBYLIB", "GEM_PATH", "PERL5LIB"),
    *("CLASSPATH", "GOPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"),
    *(
        "LIBRARY_PATH",
        "CPATH",
        "C_INCLUDE_PATH",
        "CPLUS_INCLUDE_PATH",
        "PKG_CONFIG_PATH",
        "CMAKE_PREFIX_PATH",
    ),
)
# Where a tool writes what it builds from a checkout. It makes the place if that is missing.
BUILDS = (
    *("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "CARGO_LLVM_COV_TARGET_DIR"),
    *("GOBIN", "BUNDLE_BIN", "COMPOSER_VENDOR_DIR", "MIX_BUILD_PATH", "MIX_BUILD_ROOT", "MIX_DEPS_PATH"),
    *("KBUILD_OUTPUT", "TOX_WORK_DIR"),
)
# These are put on PATH, and nothing builds a program again before it is run from there.
PROGRAMS = ("GOBIN", "BUNDLE_BIN")
PROJECT_ENVIRONMENT = "UV_PROJECT_ENVIRONMENT"
# Where a tool keeps published packages by version, so that checkouts can share one that is outside them.
STORES = ("BUNDLE_PATH",)
# Without these, a tool names its environment after the checkout's path.
SHARED_NAMES = ("PIPENV_CUSTOM_VENV_NAME",)
# The project that a tool works on, or a part of it. Compose's is a list.
SOURCES = (
    *("BUNDLE_GEMFILE", "GOWORK", "PIPENV_PIPFILE", "UV_PROJECT", "UV_PYTHON", "PIXI_PROJECT_ROOT"),
    *("PIXI_PROJECT_MANIFEST", "CARGO_MANIFEST_DIR", "COMPOSER", "JULIA_PROJECT", "COMPOSE_FILE", "INIT_CWD"),
    *("npm_config_local_prefix", "npm_package_json"),
)
# An activated environment, and the variables that mean nothing without it.
ACTIVATED = {
    "VIRTUAL_ENV": ("VIRTUAL_ENV_PROMPT", "POETRY_ACTIVE", "PIPENV_ACTIVE"),
    "CONDA_PREFIX": ("CONDA_DEFAULT_ENV", "CONDA_PROMPT_MODIFIER", "CONDA_SHLVL", "PIXI_IN_SHELL"),
}
# With these, direnv's next prompt would put back the PATH from before it was loaded.
DIRENV = ("DIRENV_DIR", "DIRENV_FILE", "DIRENV_DIFF", "DIRENV_WATCHES")
# These work on a checkout and are no part of it, wherever they are installed.
TOOLS = (
    *("treeward", "treehouse", "claude", "codex", "pi", "aider", "gemini", "opencode", "copilot", "amp"),
    *("goose", "qwen", "cursor-agent"),
)
