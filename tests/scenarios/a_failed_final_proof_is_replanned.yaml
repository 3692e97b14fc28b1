# The first plan is found unclear, and then gets a malformed result. The second plan's one task is
# done, but it was not what the run had to fix.
script:
  executor:
    - answer: {status: FAILED, unclear: true, output: "Which bound?"}
    - edit: [ages.py, age > 18, age >= 18]
    - text: I think that should do it!
    - text: It really should.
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
  attempts: [claude-sonnet-5-6 FAILED, claude-sonnet-5-6 FAILED, claude-sonnet-5-6 success, claude-sonnet-5-6 success]
  conversations: {reviewer: 1}
  told:
    executor:
      1: ["This was found unclear: Which bound?", "Must be fixed: test_ages.py:9"]
    planner:
      0: ["Previous execution failed:", malformed]
      1: [The final proof failed, PLAN-002 Notes (finished)]
  diff: [NOTES.md, age >= 18]
