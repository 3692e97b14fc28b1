"""The user's files: snapshots, text, edits and merges, sandboxes, git and processes."""
