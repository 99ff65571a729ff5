"""Where treehouse may have a pool for this clone, and telling the user of it once."""

import os

from treeward import files, text
from treeward.errors import TreewardError
from treeward.pool.site import Site

_MENTIONED = "import-mentioned"


def homes(site: Site, *roots: str) -> list[str]:
    """The `.treehouse` directories that exist under the usual roots and under `roots`."""
    usual = (os.path.expanduser("~"), ".", os.path.dirname(site.home), os.environ.get("TREEHOUSE_ROOT", ""))
    # treehouse expands variables in a root but not a tilde, and starts a relative one at the repository.
    places = (
        os.path.join(site.repo or site.store, os.path.expandvars(root), ".treehouse")
        for root in (*usual, site.config.root, *roots)
    )
    return list(dict.fromkeys(os.path.realpath(place) for place in places if os.path.isdir(place)))


def mention_import(site: Site) -> None:
    """For `get`. Where treehouse was never used, this costs a few `stat` calls."""
    flag = f"{site.directory}/{_MENTIONED}"
    try:
        if os.path.exists(flag):
            return
        prefix = f"{os.path.basename(site.repo or site.name)}-"
        if not any(name.startswith(prefix) for home in homes(site) for name in files.names_in(home)):
            return
        if site.flavor == "git" and all(each.slot for each in site.repository.registrations()):
            return
        from treeward.pool import adoption

        found = adoption.plan(site)
        if not found:
            return
        site.create()
        files.replace_file(flag, b"")
    except (TreewardError, OSError):
        return  # a hint must not fail a `get`, and `import` and `doctor` report the cause
    if waiting := sum(each.action == adoption.ADOPT for each in found):
        site.notify(
            f"treehouse has {text.count(waiting, 'slot')} of this clone. To take them over: treeward import"
        )
