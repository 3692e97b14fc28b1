script:
  executor:
    - {http: 429, retry_after: 0}
    - {http: 529, retry_after: 0}
    - {tool: list_files, input: {pattern: "*"}}
    - {edit: [ages.py, age > 18, age > 1], break: overloaded}
    - {tool: list_files, input: {pattern: "*"}}
    - {edit: [ages.py, age > 18, age > 2], break: cut}
    - {tool: list_files, input: {pattern: "*"}}
    - {edit: [ages.py, age > 18, age > 3], break: clean}
    - {edit: [ages.py, age > 18, age > 4], stop: max_tokens}
    - {text: "{", stop: schema_enforcement_failed}
    - {http: 400, message: "prompt is too long: 300000 tokens"}
    - try: age >= 18
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 success]
  log: [Rate limited, The API is overloaded, The connection to, The reply broke off, was cut off, starting again with less]
