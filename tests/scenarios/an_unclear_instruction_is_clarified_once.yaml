script:
  executor:
    - answer: {status: FAILED, unclear: true, output: "Which bound?"}
    - answer: {status: FAILED, unclear: true, output: Still lost.}
    - try: age >= 18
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
  attempts: [claude-sonnet-5-6 FAILED, claude-sonnet-5-6 FAILED, claude-sonnet-5-6 success]
  conversations: {reviewer: 1}
  told:
    executor:
      1: ["This was found unclear: Which bound?", "Must be fixed: test_ages.py:9"]
    planner:
      0: ["Previous execution failed: Still lost."]
