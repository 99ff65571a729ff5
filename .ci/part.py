"""A pytest plugin that keeps a fixed part of the tests. A test's id and `--share` decide if it is in."""

from zlib import crc32


def pytest_addoption(parser):
    parser.addoption("--one-in", type=int, default=1, metavar="N", help="keep one test in N")
    parser.addoption("--share", type=int, default=0, metavar="K", help="which of the N shares to keep")
    parser.addoption("--all-of", action="append", default=[], metavar="PATH", help="and all under PATH")


def pytest_collection_modifyitems(config, items):
    def is_kept(item):
        whole = item.nodeid.startswith(tuple(config.option.all_of))
        return whole or (crc32(item.nodeid.encode()) - config.option.share) % config.option.one_in == 0

    config.hook.pytest_deselected(items=[item for item in items if not is_kept(item)])
    items[:] = filter(is_kept, items)
