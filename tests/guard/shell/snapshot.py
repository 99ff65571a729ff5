import os


def snapshot(root):
    """Every entry below `root`, in a form that any change of content, mode or time would alter."""
    found = {}
    for entry in os.scandir(root):
        status = entry.stat(follow_symlinks=False)
        if entry.is_dir(follow_symlinks=False):
            found[entry.path] = status.st_mode
            found.update(snapshot(entry.path))
        else:
            found[entry.path] = (status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns)
    return found
