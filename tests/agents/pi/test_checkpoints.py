import pytest

from treeward.errors import TreewardError
from treeward.guard.saved import Selection
from treeward.migrate import pi_sessions

ROOTS = {"kind": "roots", "roots": ["/a", "/b"], "originCwd": "/c"}
LAZY = {"kind": "lazy", "originCwd": "/c"}


def implement(version, scope, **more):
    return {"version": version, "mode": "implement", "scope": scope, **more}


def test_each_version_is_read(repo):
    for data, expected in (
        *(({"version": version, "mode": "plan"}, Selection("plan")) for version in (1, 2, 3)),
        ({"version": 1, "mode": "implement"}, Selection("implement")),
        (implement(2, {"kind": "cwd"}), Selection("implement")),
        (implement(2, ROOTS), Selection("implement", "/c", ("/a", "/b"))),
        (implement(3, ROOTS, files=["/f"]), Selection("implement", "/c", ("/a", "/b"), ("/f",))),
        (implement(3, {"kind": "none"}, files=["/f"]), Selection("implement", "", (), ("/f",))),
        (implement(3, {"kind": "cwd"}, files=["/f"]), Selection("implement", "", (str(repo),), ("/f",))),
        (implement(4, LAZY), Selection("lazy", "/c")),
        (implement(4, LAZY, files=["/f"]), Selection("lazy", "/c", (), ("/f",))),
        (implement(5, LAZY, files=["/f"], folders=["/d"]), Selection("lazy", "/c", (), ("/f", "/d/"))),
        (implement(5, ROOTS, folders=["/d"]), Selection("implement", "/c", ("/a", "/b"), ("/d/",))),
        (implement(5, {"kind": "none"}, folders=["/d"]), Selection("implement", "", (), ("/d/",))),
    ):
        assert pi_sessions.read(data, str(repo / "src")) == expected


@pytest.mark.parametrize(
    "data",
    [
        None,
        {"version": True, "mode": "implement"},
        {"version": 4, "mode": "implement"},
        {"version": 1, "mode": "lazy"},
        {"version": 2, "mode": "implement"},
        implement(1, {"kind": "cwd"}),
        implement(2, {"kind": "none"}),
        implement(2, {"kind": "cwd", "more": 1}),
        implement(2, ROOTS, files=["/f"]),
        implement(2, {**ROOTS, "roots": []}),
        implement(2, {**ROOTS, "roots": ["a"]}),
        implement(2, {**ROOTS, "roots": ["/a", "/a"]}),
        implement(2, {**ROOTS, "roots": [f"/{n}" for n in range(33)]}),
        implement(2, {**ROOTS, "originCwd": ""}),
        implement(3, ROOTS),
        implement(3, {"kind": "cwd"}, files=[]),
        implement(3, {"kind": "none"}, files=[["/f"]]),
        implement(3, {"kind": "none"}, files=["/f\0"]),
        implement(3, {"kind": "none"}, files=["/d/"]),
        implement(3, LAZY, files=["/f"]),
        implement(4, ROOTS),
        implement(4, LAZY, files=[]),
        implement(4, LAZY, folders=["/d"]),
        implement(5, LAZY, files=["/f"]),
        implement(5, LAZY, folders=["d"]),
        implement(5, LAZY, folders=["/d"], more=["/e"]),
        implement(6, LAZY),
    ],
)
def test_anything_else_is_refused(data):
    with pytest.raises(TreewardError, match="pi-session-mode"):
        pi_sessions.read(data, "/")
