files:
  ages.py: |
    def is_adult(age):
        return age >= 18

    def _unused(age):
        return age + 1
  old.py: |
    def forgotten():
        return 1
command: [run, Remove the dead code]
script:
  planner:
    - answer: {summary: Do it, tasks: [{name: Do it, files: [ages.py, old.py], instruction: Do it., done_when: {kind: path_absent, items: [old.py]}}]}
  executor:
    - edit: [ages.py, "\ndef _unused(age):\n    return age + 1\n", ""]
    - {tool: remove_file, input: {path: old.py}}
    - done
expect:
  outcome: passed
  attempts: [claude-sonnet-5-6 success]
