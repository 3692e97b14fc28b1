"""The Model Context Protocol: a view of the session for other coding agents."""
