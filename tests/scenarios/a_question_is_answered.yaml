command: [ask, "Who counts as an adult?"]
script:
  guide:
    - {tool: run_python, input: {code: "import ages; print(ages.is_adult(18))"}}
    - {tool: write_file, input: {path: ages.py, content: ""}}
    - answer: {answer: Anyone over 18., places: ["ages.py:2", "ages.py:99", "../x.py:1"]}
expect:
  outcome: answered
  attempts: []
  tool_errors: [There is no tool write_file]
  summary: [Anyone over 18.]
  answer: ["'path': 'ages.py', 'line': 2, 'text': 'return age > 18'", "also cited ages.py:99, ../x.py:1"]
  report: [Anyone over 18., nothing else in it was checked]
