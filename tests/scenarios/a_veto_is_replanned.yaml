needs_confinement: true
settings: behaviour_seconds = 60
script:
  executor: [try: age > 17.5, try: age >= 18 or age < 0]
  reviewer:
    - answer: {approved: false, reason: 17.7 would count as adult.}
    - answer: {approved: true, reason: Nobody is younger than 0.}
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
    reviewer:
      1: ["is_adult(-1) was False, is now True"]
  summary: [It also changes behaviour that no test pins.]
  diff: ["+    return age >= 18"]
