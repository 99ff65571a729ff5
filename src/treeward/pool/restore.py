"""Putting a rescue back, into a slot of its own."""

import os

from treeward.errors import TreewardError
from treeward.pool.acquire import acquire
from treeward.pool.clearing import Clearing
from treeward.pool.record import Record
from treeward.pool.request import Grant, Request
from treeward.pool.rescue import Entry
from treeward.pool.site import Site
from treeward.pool.slot import Slot
from treeward.vcs import trees
from treeward.vcs.protocol import Checkout


def restore(site: Site, entry: Entry, request: Request) -> Grant:
    """Files are copied, so the entry stays whole until it is dropped."""
    manifest, repository = entry.read(), site.repository
    if manifest.state and manifest.flavor != site.flavor:
        raise TreewardError(
            f"this rescue was made with {manifest.flavor}, and the pool here uses {site.flavor}"
        )
    head, branch = repository.recover(manifest.state, entry.directory) if manifest.state else ("", "")
    if (
        not (head and branch)
        or repository.find_branch(branch, "") != head
        or repository.branch_checkout(branch)
    ):
        branch = ""
    try:
        base = site.base(manifest.base).name
    except TreewardError:
        base = ""

    def fill(slot: Slot, record: Record, checkout: Checkout) -> None:
        def put(paths: list[str]) -> None:
            paths = [path for path in paths if trees.exists(entry.files, path)]
            # The slot is warm, so an ignored file of an earlier holder may be in the way.
            ignored = checkout.untracked_among(trees.in_the_way(checkout.path, paths))
            Clearing(site, slot, record, "restore").set_aside(checkout, ignored)
            for path in paths:
                if occupant := trees.occupant(checkout.path, path):
                    trees.remove(f"{checkout.path}/{occupant}")
                os.makedirs(os.path.dirname(f"{checkout.path}/{path}"), exist_ok=True)
                trees.copy(f"{entry.files}/{path}", f"{checkout.path}/{path}")

        if manifest.state:
            checkout.restore(manifest.state, entry.directory, manifest.paths, put)
        else:
            put(manifest.paths)

    return acquire(site, request._replace(fetch=False, base=base, commit=head, branch=branch, fill=fill))
