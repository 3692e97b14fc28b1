# The second time is not retried, and there is no third plan for the same patch.
settings: models = ["claude-sonnet-5-6"]
script:
  executor: [try: age > 50, try: "age  >  50  # surely", try: age > 50]
  planner:
    - answer:
        summary: Mend the bound
        tasks:
          - name: Mend the bound
            files: [ages.py]
            instruction: Make 18 count as adult.
            done_when: {kind: tests_pass, items: ["test_ages.py::test_eighteen"]}
expect:
  outcome: failed
  attempts: [claude-sonnet-5-6 failure, claude-sonnet-5-6 failure, claude-sonnet-5-6 failure]
  summary: [keeps making the same change]
  told:
    reflector:
      0: [The same change failed in the same way again]
  diff: [age > 50]
