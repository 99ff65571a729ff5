"""A Docker Compose project for each slot. Compose names one after its folder, which all slots share."""

import os
import re
import zlib

from treeward import files
from treeward.pool.pool import repository_name
from treeward.pool.record import Record
from treeward.pool.slot import Slot

VARIABLE = "COMPOSE_PROJECT_NAME"
OURS = "TREEWARD_COMPOSE_NAME"  # repeats a name that we set, which tells it from the user's


def named(inherited: dict[str, str], slot: Slot, record: Record) -> dict[str, str]:
    if inherited.get(VARIABLE) not in (None, inherited.get(OURS)):
        return inherited
    result = {name: value for name, value in inherited.items() if name not in (VARIABLE, OURS)}
    written = _in_dotenv(record.path)
    # The variable would outrank it. But a name that the main checkout has too would make them one project.
    if written and ("TREEWARD_" in written or not record.repo or written != _in_dotenv(record.repo)):
        return result
    stem = re.sub(r"[^a-z0-9]+", "-", repository_name(record.store).lower())[:32].strip("-") or "slot"
    name = f"{stem}-{slot.name}-{zlib.crc32(os.fsencode(slot.pool_directory)):08x}"
    return {**result, VARIABLE: name, OURS: name}


def _in_dotenv(checkout: str) -> str:
    path = f"{checkout}/.env"
    # Some secret managers put a pipe there, and reading it would block.
    content = files.read_bytes(path) if os.path.isfile(path) and os.access(path, os.R_OK) else None
    setting = rf"(?m)^[ \t]*(?:export[ \t]+)?{VARIABLE}[ \t]*[=:][ \t]*['\"]?([^\s'\"#]*)"
    return "".join(re.findall(setting, os.fsdecode(content or b""))[-1:])
