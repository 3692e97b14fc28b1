env: {ANTHROPIC_API_KEY: null}
expect:
  outcome: error
  attempts: []
  summary: [Set ANTHROPIC_API_KEY]
  conversations: {executor: 0}
