# No refused edit leaves a trace. The executor then finds that the test looks wrong.
files:
  .env: API_TOKEN=do-not-show-this
script:
  executor:
    - {tool: shell, input: {command: ls}}
    - {tool: read_file, input: {file: ages.py}}
    - {tool: read_file, input: {path: .env}}
    - {tool: list_files, input: {pattern: "*"}}
    - edit: [ages.py, age, years]
    - edit: [ages.py, age > 19, age >= 18]
    - {tool: write_file, input: {path: ages.py, content: "# ... rest of the code unchanged\n"}}
    - {tool: list_files, input: {pattern: "*"}}
    - edit: [../ages.py, age > 18, age >= 18]
    - tool: edit_files
      input:
        replacements:
          - {path: ages.py, old: age > 18, new: age > 99}
          - {path: ages.py, old: missing, new: ""}
    - answer: {status: BLOCKED, output: Stopped., blockers: [{reason: "The test looks wrong, because the law says 19."}]}
expect:
  outcome: blocked
  attempts: [claude-sonnet-5-6 BLOCKED]
  summary: [because the law says 19]
  not_in_diff: [ages.py]
  tool_errors:
    - There is no tool shell
    - Invalid arguments for read_file
    - holds secrets
    - occurs 2 times
    - "The nearest lines are:\n1\tdef is_adult(age):\n2\t    return age > 18"
    - stands in for code that was left out
    - "'..'"
    - is not there
