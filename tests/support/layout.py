"""All that an undo must give back of a tree: bytes, modes and folders."""

import stat


def layout_of(root):
    """By path, its mode and its bytes. A folder has None for those."""
    return {
        path.relative_to(root).as_posix(): (
            stat.S_IMODE(path.stat().st_mode),
            path.read_bytes() if path.is_file() else None,
        )
        for path in root.rglob("*")
        if ".git" not in path.relative_to(root).parts
    }
