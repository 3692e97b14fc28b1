files:
  ages.py: |
    def is_adult(age):
        raise NotImplementedError
env: {ANTHROPIC_API_KEY: null}
command: [fix]
expect:
  outcome: failed
  attempts: [builtin FAILED]
  report: ["## Reflection", by builtin, "Failed checks", test_eighteen, "ages.py:2"]
