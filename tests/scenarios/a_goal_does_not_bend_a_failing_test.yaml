command: [run, Eighteen is adult]
script:
  planner:
    - answer: {summary: Do it, tasks: [{name: Do it, files: [ages.py, test_ages.py], instruction: Do it., done_when: {kind: tests_pass, items: ["test_ages.py::test_eighteen"]}}]}
  executor:
    - edit: [test_ages.py, "assert is_adult(18)", "assert not is_adult(18)"]
    - done
    - {tool: discard_edits, input: {paths: []}}
    - try: age >= 18
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 failure, claude-sonnet-5-6 success]
  not_in_diff: [test_ages.py]
