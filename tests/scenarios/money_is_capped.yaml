settings: max_cost = 0.05
script:
  executor:
    - {tool: read_file, input: {path: ages.py}, output_tokens: 16000}
expect:
  outcome: failed
  attempts: []
  summary: [$0.05 (max_cost)]
  log: ["about $0.0"]
