files:
  ages.py: |
    def is_adult(age):
        return age >= 18
command: [run, Add a label]
script:
  planner:
    - answer:
        tasks:
          - {name: Add a test, kind: create, files: [test_label.py], instruction: Test it., done_when: {kind: test_fails, items: ["test_label.py::test_label"]}}
          - {name: Add it, files: [ages.py], instruction: Add it., done_when: {kind: tests_pass, items: ["test_label.py::test_label"]}}
  executor:
    - {tool: write_file, input: {path: test_label.py, content: "import ages\n\ndef test_label():\n    assert ages.label() == 'adult '\n"}}
    - done
    - edit: [ages.py, "age >= 18\n", "age >= 18\n\ndef label():\n    return 'ADULT'.lower()\n"]
    - edit: [test_label.py, "'adult '", "'adult'"]
    - done
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 success, claude-sonnet-5-6 success]
  told:
    executor:
      1: [What the earlier tasks did, "+    assert ages.label() == 'adult '"]
