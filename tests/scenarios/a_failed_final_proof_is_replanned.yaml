# The plan's one task is done, but it was not what the run had to fix.
script:
  executor:
    - answer: {status: FAILED, output: Lost.}
    - {tool: write_file, input: {path: NOTES.md, content: Adults}}
    - done
    - try: age >= 18
  planner:
    - answer:
        tasks:
          - {name: Notes, kind: create, files: [NOTES.md], instruction: Write them., done_when: {kind: path_exists, items: [NOTES.md]}}
    - answer:
        summary: Mend the bound
        tasks:
          - name: Mend the bound
            files: [ages.py]
            instruction: Make 18 count as adult.
            done_when: {kind: tests_pass, items: ["test_ages.py::test_eighteen"]}
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 FAILED, claude-sonnet-5-6 success, claude-sonnet-5-6 success]
  conversations: {reviewer: 1}
  told:
    planner:
      1: [The final proof failed, PLAN-002 Notes (finished)]
  diff: [NOTES.md, age >= 18]
