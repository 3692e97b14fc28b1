settings: |
  models = ["local"]
  max_tokens = 12000
script:
  executor:
    - {tool: read_file, input: {path: ages.py}, output_tokens: 16000}
expect:
  outcome: failed
  attempts: []
  summary: [max_tokens]
  log: [price unknown]
