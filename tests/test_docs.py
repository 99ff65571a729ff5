import argparse
import re
import shutil
import sys

import pytest

from tests.support import ROOT, git, require, run
from treeward import config
from treeward.cli import parser
from treeward.cli.commands import COMMANDS
from treeward.pool.status import SlotStatus
from treeward.tasks.land import Landed
from treeward.tasks.listing import TaskStatus

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
READMES = sorted([ROOT / "bench/README.md", *ROOT.glob("tests/**/README.md")])
REFERENCE = (ROOT / "docs/reference.md").read_text()


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text())


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.mark.parametrize("page", pages_with("sh"))
def test_shell_examples_run(page, repo):
    run(require("bash"), "-e", "-c", "\n".join(blocks(page, "sh")))


@pytest.mark.parametrize("page", pages_with("toml"))
def test_config_examples_load(page, repo):
    for block in blocks(page, "toml"):
        (repo / "treeward.toml").write_text(block)
        assert config.load(str(repo)).warnings == ()


def test_the_python_example_of_a_lease_runs(repo):
    _, example = blocks(ROOT / "docs/reference.md", "python")
    assert "Author:" in run(sys.executable, "-c", example).stdout


def test_the_python_example_of_tasks_lands_one(repo):
    example, _ = blocks(ROOT / "docs/reference.md", "python")
    shown = run(sys.executable, "-c", example).stdout
    assert shown == f"add-notes stopped uncommitted ()\n{git(repo, 'rev-parse', 'main')}\n"


@pytest.mark.parametrize("page", PAGES + READMES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
        assert anchor in ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)]


def test_the_list_of_flags_is_what_the_parser_gives(tmp_path):
    page = tmp_path / "reference.md"
    page.write_text(re.sub(r"(?s)(-->\n).*(<!--)", r"\1\2", REFERENCE))
    assert "--if-lease-id" not in page.read_text()
    run(sys.executable, ROOT / "scripts/reference.py", page)
    assert page.read_text() == REFERENCE, "run `make reference`"


def flags_of(command):
    for action in command._actions:
        yield from (flag for flag in action.option_strings if flag.startswith("--") and flag != "--help")
        if isinstance(action, argparse._SubParsersAction):
            yield from (flag for inner in action.choices.values() for flag in flags_of(inner))


def test_the_reference_names_every_command_and_flag():
    assert [name for name in COMMANDS if not re.search(rf"(?m)^{name} ", REFERENCE)] == []
    assert [flag for flag in flags_of(parser.build(COMMANDS)) if flag not in REFERENCE] == []


def test_the_reference_names_every_setting_and_key_of_a_slot():
    assert [name for name in (*config._KINDS, *SlotStatus._fields) if f"`{name}" not in REFERENCE] == []


@pytest.mark.parametrize(("command", "kind"), [("list", TaskStatus), ("land", Landed)])
def test_the_reference_names_every_key_of_a_task(command, kind):
    section = REFERENCE.partition(f"**`{command}`**")[2].partition("\n**")[0]
    keys = "".join(re.findall(r"(?m)^\|[^|]*", section))
    assert [name for name in kind._fields if f"`{name}`" not in keys] == []


def test_make_try_shows_the_main_job(home):
    if not (ROOT / ".git").exists():
        pytest.skip("the demonstration clones this repository")
    result = run("sh", ROOT / "scripts/try.sh")
    assert "\ncostly\n" in result.stdout and "conflicts with shout in NOTE" in result.stdout
    assert "Landed greet" in result.stderr and "shout was not landed" in result.stderr
    assert ("Did: Which port?" in result.stdout) == bool(shutil.which("tmux"))
    assert not (home / ".treeward").exists()


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_architecture_page_names_only_paths_that_exist():
    table = (ROOT / "docs/architecture.md").read_text().partition("## Rules")[0]
    paths = set(re.findall(r"`(\w[\w/]*(?:\.py|/))`", table)) - {"src/treeward/", "tests/"}
    known = [f"{each}{'/' * each.is_dir()}" for each in [*ROOT.glob("src/**/*"), *ROOT.glob("tests/**/*")]]
    assert paths and [path for path in paths if not any(each.endswith(f"/{path}") for each in known)] == []
