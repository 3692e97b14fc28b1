"""The user's own agent, through the Agent Client Protocol."""
