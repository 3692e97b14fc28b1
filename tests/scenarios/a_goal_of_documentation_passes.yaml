files:
  ages.py: |
    def is_adult(age):
        return age >= 18
command: [run, Document it]
script:
  planner:
    - answer: {summary: Do it, tasks: [{name: Do it, files: [ages.py, README.md], instruction: Do it., done_when: {kind: tests_pass}}]}
  executor:
    - edit: [ages.py, "(age):\n", "(age):\n    \"\"\"In whole years.\"\"\"\n"]
    - {tool: write_file, input: {path: README.md, content: "# Ages\n"}}
    - done
expect:
  outcome: passed
  attempts: [claude-sonnet-5-6 success]
