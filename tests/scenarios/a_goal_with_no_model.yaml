env: {ANTHROPIC_API_KEY: null}
command: [run, Add a function for pensioners]
expect:
  outcome: blocked
  attempts: []
  summary: [A goal in words needs a model, ANTHROPIC_API_KEY]
