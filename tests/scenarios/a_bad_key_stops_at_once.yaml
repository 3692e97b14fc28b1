env: {ANTHROPIC_API_KEY: wrong}
expect:
  outcome: error
  attempts: []
  summary: [The API key was refused]
  conversations: {executor: 1}
