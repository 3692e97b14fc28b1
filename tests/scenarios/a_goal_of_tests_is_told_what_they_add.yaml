needs_confinement: true
files:
  ages.py: |
    def is_adult(age):
        return age >= 18


    def fare(age):
        if age >= 65:
            return 0
        return 10 if age > 5 else 1
command: [run, Test the fares]
script:
  planner:
    - answer: {summary: Do it, tasks: [{name: Do it, files: [test_fare.py], instruction: Do it., done_when: {kind: tests_pass}}]}
  executor:
    - {tool: write_file, input: {path: test_fare.py, content: "from ages import fare\n\ndef test_fare():\n    assert (fare(65), fare(30)) == (0, 10)\n"}}
    - done
expect:
  outcome: passed
  attempts: [claude-sonnet-5-6 success]
  summary: [The new tests run 3 lines that no other test runs, and catch]
  report: ["only the new tests run: ages.py:6, ages.py:7, ages.py:8", "only the new tests catch: ", "go unnoticed"]
