"""Claude, through the anthropic SDK, which is imported only when it is first needed."""
