command: [run, Eighteen is adult]
script:
  planner:
    - answer:
        summary: Change is_grown_up
        tasks:
          - name: Change is_grown_up
            files: [ages.py]
            instruction: Change the bound in is_grown_up.
            done_when: {kind: tests_pass, items: ["test_ages.py::test_eighteen"]}
    - answer:
        summary: Mend the bound
        tasks:
          - name: Mend the bound
            files: [ages.py]
            instruction: Make 18 count as adult.
            done_when: {kind: tests_pass, items: ["test_ages.py::test_eighteen"]}
  executor:
    - {tool: search, input: {text: is_grown_up}}
    - answer: {status: FAILED, output: There is no is_grown_up; the function is is_adult.}
    - try: age >= 18
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 FAILED, claude-sonnet-5-6 success]
  conversations: {reviewer: 1}
  told:
    planner:
      1: ["Previous execution failed: There is no is_grown_up", Change the bound in is_grown_up.]
