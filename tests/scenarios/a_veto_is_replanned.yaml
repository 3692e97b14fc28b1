script:
  executor: [try: age > 17.5, try: age >= 18]
  reviewer:
    - answer: {approved: false, reason: 17.7 would count as adult.}
  reflector:
    - answer: {root_cause: The bound is not 18., alternative: Use >=., drop_tasks: [PLAN-001]}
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
  attempts: [claude-sonnet-5-6 success, claude-sonnet-5-6 success]
  told:
    reflector:
      0: [17.7 would count as adult]
  diff: ["+    return age >= 18"]
