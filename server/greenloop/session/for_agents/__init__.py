"""What another coding agent asks of a session, through MCP or through a hook."""
