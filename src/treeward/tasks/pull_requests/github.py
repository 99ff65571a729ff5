"""The questions that treeward asks GitHub, and the two changes that it makes there."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from treeward.pool import record
from treeward.tasks.pull_requests import gh
from treeward.tasks.pull_requests.last_seen import PullRequest

_PAGE = 10
_PAGES = 10  # many forks may have a branch of the same name
# GitHub sums up the checks itself, so these need no paging however many there are.
_FIELDS = """fragment request on PullRequest {
  id number url state isDraft closedAt baseRefName headRefName headRefOid maintainerCanModify
  headRepository { nameWithOwner } reviewDecision
  latestOpinionatedReviews(last: 100, writersOnly: true) { nodes { state } }
  commits(last: 1) { nodes { commit { statusCheckRollup { state } } } }
}"""
_CHECKS = {
    "SUCCESS": "passed",
    "FAILURE": "failed",
    "ERROR": "failed",
    "PENDING": "pending",
    "EXPECTED": "pending",
}
_REVIEWS = {"CHANGES_REQUESTED": "changes_requested", "APPROVED": "approved", "REVIEW_REQUIRED": "required"}


class Repository(NamedTuple):
    host: str
    owner: str
    name: str

    def __str__(self) -> str:
        return "/".join(self).lower()


class Wanted(NamedTuple):
    """A task's requests: the one that is known, and those from its branch."""

    number: int = 0
    owner: str = ""  # of the repository that has the branch
    branch: str = ""


class Found(NamedTuple):
    request: PullRequest
    id: str
    base: str
    source: Repository | None  # unless the fork has been deleted
    branch: str
    commit: str
    closed_at: str
    may_push: bool  # its author lets the repository's maintainers push to it


class GitHub:
    def __init__(self, repository: Repository, timeout: float) -> None:
        self.repository = repository
        self._timeout = timeout
        self._id = ""
        self._owner = repository.owner  # GitHub's spelling, which differs after a transfer

    def find(self, wanted: Sequence[Wanted]) -> list[list[Found]]:
        """For each, its requests. One query serves all, unless strangers' branches fill a page."""
        found: list[list[Found]] = [[] for _ in wanted]
        cursors: dict[int, str | None] = dict.fromkeys(range(len(wanted)))
        for _ in range(_PAGES):
            with _understood():
                answer = self._page({index: (wanted[index], cursor) for index, cursor in cursors.items()})
                for index in list(cursors):
                    known, page = answer.get(f"known{index}"), answer.get(f"named{index}")
                    found[index] += [self._found(known)] if known else []
                    named = map(self._found, filter(None, page["nodes"] if page else ()))
                    found[index] += (each for each in named if self._is_from(each, wanted[index].owner))
                    if page and page["pageInfo"]["hasNextPage"] and not found[index]:
                        cursors[index] = page["pageInfo"]["endCursor"]
                    else:
                        del cursors[index]
            if not cursors:
                break
        return found

    def _page(self, wanted: dict[int, tuple[Wanted, str | None]]) -> dict[str, Any]:
        declared, asked = ["$owner: String!", "$name: String!"], []
        variables: dict[str, Any] = {"owner": self.repository.owner, "name": self.repository.name}
        for index, (each, cursor) in wanted.items():
            if each.number and not cursor:
                asked.append(f"known{index}: pullRequest(number: {each.number:d}) {{ ...request }}")
            if each.branch:
                declared += [f"$branch{index}: String!", f"$after{index}: String"]
                variables |= {f"branch{index}": each.branch, f"after{index}": cursor}
                asked.append(
                    f"named{index}: pullRequests(headRefName: $branch{index}, after: $after{index}, "
                    f"first: {_PAGE}, orderBy: {{field: CREATED_AT, direction: DESC}}) "
                    "{ nodes { ...request } pageInfo { hasNextPage endCursor } }"
                )
        body = f"repository(owner: $owner, name: $name) {{ id owner {{ login }} {' '.join(asked)} }}"
        answer: dict[str, Any] = self._ask(f"query({', '.join(declared)}) {{ {body} }}", variables)[
            "repository"
        ]
        self._id, self._owner = answer["id"], answer["owner"]["login"]
        return answer

    def _is_from(self, found: Found, owner: str) -> bool:
        owner = self._owner if self._is_ours(owner) else owner
        return bool(found.source and found.source.owner.lower() == owner.lower())

    def _is_ours(self, owner: str) -> bool:
        return owner.lower() == self.repository.owner.lower()

    def is_fork(self, source: Repository) -> bool:
        """Call `find` first."""
        return source.owner.lower() != self._owner.lower()

    def open(self, source: Wanted, base: str, title: str, body: str, *, draft: bool) -> Found:
        """Call `find` first."""
        head = source.branch if self._is_ours(source.owner) else f"{source.owner}:{source.branch}"
        fields = {"repositoryId": self._id, "baseRefName": base, "headRefName": head, "title": title}
        return self._change("create", {**fields, "body": body, "draft": draft, "maintainerCanModify": True})

    def edit(self, found: Found, *, base: str = "", title: str = "") -> Found:
        changes = {key: value for key, value in (("baseRefName", base), ("title", title)) if value}
        return self._change("update", {"pullRequestId": found.id, **changes})

    def _change(self, verb: str, fields: dict[str, Any]) -> Found:
        call = f"{verb}PullRequest(input: $input) {{ pullRequest {{ ...request }} }}"
        answer = self._ask(
            f"mutation($input: {verb.title()}PullRequestInput!) {{ {call} }}", {"input": fields}
        )
        with _understood():
            return self._found(answer[f"{verb}PullRequest"]["pullRequest"])

    def _ask(self, query: str, variables: dict[str, Any]) -> dict[str, Any]:
        return gh.graphql(self.repository.host, f"{query}\n{_FIELDS}", variables, self._timeout)

    def _found(self, node: dict[str, Any]) -> Found:
        state = "draft" if node["isDraft"] and node["state"] == "OPEN" else node["state"].lower()
        rollups = [each["commit"]["statusCheckRollup"] for each in node["commits"]["nodes"] if each]
        checks = next((_CHECKS.get(each["state"], "") for each in rollups if each), "")
        # There may be no decision where no review is required.
        reviews = (node["latestOpinionatedReviews"] or {"nodes": ()})["nodes"]
        opinions = (
            [node["reviewDecision"]]
            if node["reviewDecision"]
            else [each["state"] for each in reviews if each]
        )
        review = next((word for key, word in _REVIEWS.items() if key in opinions), "")
        request = PullRequest(int(node["number"]), str(node["url"]), state, checks, review, record.now())
        source = node["headRepository"] and Repository(
            self.repository.host, *node["headRepository"]["nameWithOwner"].split("/")
        )
        branch, closed_at = node["headRefName"], node["closedAt"] or ""
        commit = bytes.fromhex(node["headRefOid"]).hex()  # it is handed to git
        return Found(
            request,
            node["id"],
            node["baseRefName"],
            source,
            branch,
            commit,
            closed_at,
            node["maintainerCanModify"],
        )


@contextmanager
def _understood() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError):
        raise gh.Failed("GitHub gave an answer that cannot be read") from None
