"""A stand-in for GitHub: bare repositories, and what treeward uses of its GraphQL API, on a socket."""

import json
import re
import socketserver
import threading
import time
from http.server import BaseHTTPRequestHandler

from tests.support import commit, git, run


class GitHub:
    """`acme/app` is the repository that has the requests. Each method does what a person would do there."""

    def __init__(self, root, socket):
        self.root, self.requests, self.calls = root, [], []
        self.failure = None  # the status, headers and body to answer with
        self.may_answer = threading.Event()
        self.may_answer.set()
        self._desk = root / "desk"
        self._server = socketserver.UnixStreamServer(str(socket), _Handler)
        self._server.github = self
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def repository(self, owner="acme"):
        return self.root / owner / "app.git"

    def fork(self, owner):
        git(self.root, "clone", "-q", "--bare", self.repository(), self.repository(owner))

    def tip(self, branch, owner="acme"):
        return git(self.repository(owner), "rev-parse", "-q", "--verify", f"refs/heads/{branch}", status=None)

    def files(self, branch, owner="acme"):
        return set(git(self.repository(owner), "ls-tree", "--name-only", branch).split()) - {
            ".gitignore",
            "README",
            "src",
        }

    def push(self, branch, files, message="Review", *, owner="acme", amend=False):
        """Somebody else pushes a commit."""
        self._sit_at(branch if self.tip(branch, owner) else "main", owner)
        if amend:
            git(self._desk, "reset", "-q", "--soft", "HEAD~")
        made = commit(self._desk, files, message)
        git(self._desk, "push", "-qf", self.repository(owner), f"HEAD:refs/heads/{branch}")
        return made

    def rewrite(self, branch, script):
        """Somebody else runs the script on the branch, and force-pushes."""
        self._sit_at(branch)
        run("sh", "-ec", script, cwd=self._desk)
        git(self._desk, "push", "-qf", self.repository(), f"HEAD:refs/heads/{branch}")

    def update_branch(self, branch):
        self._sit_at(branch)
        git(self._desk, "pull", "-q", "--no-rebase", "--no-edit", self.repository(), "main")
        git(self._desk, "push", "-q", self.repository(), f"HEAD:refs/heads/{branch}")

    def open(self, branch, base="main", owner="acme", **fields):
        number = len(self.requests) + 1
        request = {"number": number, "branch": branch, "base": base, "owner": owner, "state": "OPEN"}
        self.requests.append(request | fields)
        if self.tip(branch, owner):
            self._keep(request)
        return self.requests[-1]

    def _keep(self, request):
        refs = f"+{request['branch']}:refs/pull/{request['number']}/head"
        git(self.repository(), "fetch", "-q", self.repository(request["owner"]), refs)

    def squash(self, request, *, delete=False):
        request["commit"] = self.tip(request["branch"], request["owner"])
        self._keep(request)
        self._sit_at(request["base"])
        git(
            self._desk,
            "pull",
            "-q",
            "--no-rebase",
            "--squash",
            self.repository(request["owner"]),
            request["branch"],
        )
        git(self._desk, "commit", "-qm", f"Squashed (#{request['number']})")
        git(self._desk, "push", "-q", self.repository(), f"HEAD:refs/heads/{request['base']}")
        request |= {"state": "MERGED", "closed": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
        if delete:
            git(self.repository(request["owner"]), "branch", "-qD", request["branch"])

    def _sit_at(self, branch, owner="acme"):
        if not self._desk.exists():
            git(self.root, "init", "-q", "desk")
            git(self._desk, "config", "user.email", "reviewer@example.invalid")
        git(self._desk, "fetch", "-q", self.repository(owner), branch)
        git(self._desk, "checkout", "-q", "--detach", "FETCH_HEAD")

    def answer(self, query, variables):
        if "createPullRequest" in query:
            return self._create(variables["input"])
        if "updatePullRequest" in query:
            given = variables["input"]
            request = self.requests[int(given["pullRequestId"].removeprefix("PR_")) - 1]
            request |= {
                ours: given[key]
                for ours, key in (("base", "baseRefName"), ("title", "title"))
                if key in given
            }
            return {"data": {"updatePullRequest": {"pullRequest": self._node(request)}}}
        if (variables["owner"], variables["name"]) != ("acme", "app"):
            return {"data": {"repository": None}, "errors": [_absent("Repository", ["repository"])]}
        found, errors = {"id": "R_1", "owner": {"login": "acme"}}, []
        for alias, number in re.findall(r"(\w+): pullRequest\(number: (\d+)", query):
            found[alias] = next(
                (self._node(each) for each in self.requests if each["number"] == int(number)), None
            )
            errors += [] if found[alias] else [_absent("PullRequest", ["repository", alias])]
        pages = r"(\w+): pullRequests\(headRefName: \$(\w+), after: \$(\w+), first: (\d+)"
        for alias, branch, after, size in re.findall(pages, query):
            named = [each for each in reversed(self.requests) if each["branch"] == variables[branch]]
            end = (start := int(variables[after] or 0)) + int(size)
            more = {"hasNextPage": end < len(named), "endCursor": str(end)}
            found[alias] = {"nodes": list(map(self._node, named[start:end])), "pageInfo": more}
        return {"data": {"repository": found}, **({"errors": errors} if errors else {})}

    def _create(self, given):
        owner, _, branch = given["headRefName"].rpartition(":")
        owner, base = owner or "acme", given["baseRefName"]
        exists = any(
            (each["owner"], each["branch"], each["state"]) == (owner, branch, "OPEN")
            for each in self.requests
        )
        if exists or not (self.tip(branch, owner) and self.tip(base)):
            message = "A pull request already exists." if exists else "Base ref must be a branch"
            return {
                "data": {"createPullRequest": None},
                "errors": [{"type": "UNPROCESSABLE", "message": message}],
            }
        request = self.open(
            branch, base, owner, title=given["title"], body=given["body"], draft=given["draft"]
        )
        return {"data": {"createPullRequest": {"pullRequest": self._node(request)}}}

    def _node(self, request):
        checks = request.get("checks") and {"state": request["checks"]}
        return {
            "id": f"PR_{request['number']}",
            "number": request["number"],
            "url": f"https://github.com/acme/app/pull/{request['number']}",
            "state": request["state"],
            "isDraft": request.get("draft", False),
            "closedAt": request.get("closed"),
            "baseRefName": request["base"],
            "headRefName": request["branch"],
            "headRefOid": request.get("commit") or self.tip(request["branch"], request["owner"]),
            "maintainerCanModify": request["owner"] != "acme",
            "headRepository": {"nameWithOwner": f"{request['owner']}/app"},
            "reviewDecision": request.get("decision"),
            "latestOpinionatedReviews": {"nodes": [{"state": each} for each in request.get("reviews", ())]},
            "commits": {"nodes": [{"commit": {"statusCheckRollup": checks}}]},
        }


def _absent(kind, path):
    return {"type": "NOT_FOUND", "path": path, "message": f"Could not resolve to a {kind}."}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        github = self.server.github
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        github.calls.append({"url": self.headers["Host"] + self.path, **asked})
        github.may_answer.wait(60)
        status, headers, body = github.failure or (200, {}, github.answer(asked["query"], asked["variables"]))
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
