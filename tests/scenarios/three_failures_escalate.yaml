# Fail, retry, retry, reflect, replan; the fourth attempt is the stronger model's.
script:
  executor: [try: age > 16, try: age > 50, try: age == 18, try: age >= 18]
  reflector:
    - answer: {root_cause: The bound was moved and not included., alternative: Include 18.}
  planner:
    - answer:
        summary: Mend the bound
        tasks:
          - name: Mend the bound
            files: [ages.py]
            instruction: Make 18 count as adult.
            done_when: {kind: tests_pass, items: ["test_ages.py::test_eighteen"]}
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 failure, claude-sonnet-5-6 failure, claude-sonnet-5-6 failure, claude-opus-5-6 success]
  conversations: {reflector: 1, planner: 1, reviewer: 1}
  told:
    executor:
      2: [attempt 3 of 3, "[attempt 1] test_ages.py::test_child", "[attempt 2] test_ages.py::test_eighteen", "Hint:"]
      3: [The bound was moved and not included.]
    planner:
      0: ["The alternative: Include 18.", "+    return age == 18"]
  log: ["[planner]", "[executor] Handing over to claude-opus-5-6", "[validator]", "[reflection]"]
  report: ["## Plan 2", "## Reflection", "## Proof", "tokens, about $0."]
