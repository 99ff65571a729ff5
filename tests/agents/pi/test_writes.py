"""Expansion, nested calls and paths, in real Pi."""

import os

from tests.agents.pi.driver import is_held
from tests.support import git, wait_until, write
from tests.support.model import shell, tool, write_file
from treeward import writers


def wrapper(*uses):
    return tool("multi_tool_use.parallel", tool_uses=list(uses))


def use(name, **parameters):
    return {"recipient_name": f"functions.{name}", "parameters": parameters}


def writing(path):
    return use("write", path=str(path), content="x")


def nested(depth, inner):
    for _ in range(depth):
        inner = {"recipient_name": "multi_tool_use.parallel", "parameters": {"tool_uses": [inner]}}
    return inner


def edit(path):
    return tool("edit", path=str(path), edits=[{"oldText": "one", "newText": "two"}])


def test_native_writes_expand_and_the_shell_does_not(pi, repo, other_repo, home):
    api, spaced, busy, linked = map(other_repo, ("api", "my lib", "busy", "linked"))
    (repo / "member").symlink_to(linked)
    lock = writers.WriterLock(str(busy), "a neighbour", os.getpid())
    session = pi("--implement")

    assert "cannot add" in session.refusal(shell(f"touch {api}/new"))
    results = session.run([edit(api / "README"), write_file(busy / "new"), write_file("member/new")]).results
    assert [result.failed for result in results] == [False, True, False]
    assert "a neighbour" in results[1].text
    assert ((api / "README").read_text(), (linked / "new").exists()) == ("two\n", True)
    assert session.status == "implement leases:3 (api, app, linked)"

    assert "a neighbour" in session.command(f"/implement '../my lib' {busy}")
    assert (is_held(spaced), is_held(api)) == (False, True)
    session.command('/implement "../my lib"')
    assert is_held(spaced)

    assert "/grant-file" in session.refusal(write_file(home / "outside"))
    assert "terminal UI" in session.command("/grant-file ~/outside")
    assert not session.events("extension_ui_request", "select")
    assert session.report("/grants ~/outside")["held"] == []
    lock.release()


def test_a_wrapper_takes_all_its_roots_or_none(pi, repo, other_repo):
    api, busy = other_repo("api"), other_repo("busy")
    lock = writers.WriterLock(str(busy), "a neighbour", os.getpid())
    session = pi("--implement")
    both = wrapper(writing(api / "new"), nested(2, writing(busy / "new")))

    assert "a neighbour" in session.refusal(both)
    assert "needs a recipient_name" in session.refusal(wrapper(writing(api / "new"), {"parameters": {}}))
    assert "needs a path" in session.refusal(wrapper(writing(api / "new"), use("write", path=1)))
    assert "4 deep" in session.refusal(wrapper(nested(4, writing(api / "new"))))
    assert (is_held(api), (api / "new").exists()) == (False, False)

    lock.release()
    session.run(both)
    assert all((root / "new").exists() and is_held(root) for root in (api, busy))

    session.command("/plan")
    assert not session.run(wrapper(use("read", path="README"), use("bash", command="ls"))).results[0].failed
    for inner in (writing(repo / "no"), use("bash", command="rm README"), use("powershell"), use("novel")):
        assert "plan mode" in session.refusal(wrapper(use("read", path="README"), nested(1, inner)))


def test_calls_inside_codemode_are_checked(pi, repo):
    session = pi("--plan", "--tools", "+codemode")
    step = tool("codemode", code='await tools.bash({command: "touch new"})')
    assert "plan mode" in session.run(step).results[0].text
    assert not (repo / "new").exists()
    session.command("/implement")
    session.run(step)
    assert (repo / "new").exists()


def test_a_cancelled_call_takes_nothing(pi, other_repo):
    api, session = other_repo("api"), pi("--implement")
    session.begin(write_file(api / "new", "until cancelled"))
    wait_until(lambda: "waiting" in session.notices)
    session.call("abort")
    session.settle()
    assert session.report("/leases")["state"] == "implement"
    assert (is_held(api), (api / "new").exists()) == (False, False)


def test_the_path_checked_is_the_path_that_pi_writes(pi, repo, other_repo, home):
    busy = other_repo("busy")
    lock = writers.WriterLock(str(busy), "a neighbour", os.getpid())
    for link in (home / "link", repo / "@link", repo / "it\u2019s", repo / "a b", repo / "\ufffd"):
        link.symlink_to(busy)
    (repo / "plain").symlink_to(busy / "src")
    (repo / "dangling").symlink_to(busy / "new")
    write(repo, {"link/keep": ""})
    session = pi("--implement")

    refused = session.run(
        [
            write_file("~/link/new"),
            write_file((busy / "new").as_uri().replace("busy", "bu%73y")),
            write_file("@link/new"),
            write_file("\udc80/new"),
            edit("it's/README"),  # Pi tries a curly apostrophe, and plain spaces, when a name is missing
            edit("a\u00a0b/README"),
        ]
    ).results
    assert ["a neighbour" in result.text for result in refused] == [True] * 6
    assert "leads nowhere" in session.refusal(write_file("dangling"))
    assert "NUL" in session.refusal(write_file("a\0b"))

    # Pi removes `..` before it follows links, and write takes a name as it is spelt.
    names = ("plain/../up", "@at", "a\u00a0b/new")
    assert not any(result.failed for result in session.run([write_file(name) for name in names]).results)
    assert all((repo / name).exists() for name in ("up", *names[1:]))
    assert git(busy, "status", "--porcelain") == ""
    lock.release()


def test_a_link_turned_after_the_check_does_not_move_the_write(pi, repo, other_repo):
    elsewhere = other_repo("elsewhere")
    (repo / "link").symlink_to("src")
    pi("--implement").run([write_file("link/new"), tool("read", path=f"relink {elsewhere}")])
    assert (repo / "link").resolve() == elsewhere
    assert ((repo / "src/new").exists(), (elsewhere / "new").exists()) == (True, False)
