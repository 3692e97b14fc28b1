command: [run, Eighteen is adult]
script:
  planner: [text: Sure!, answer: {tasks: [{name: No instruction}]}]
expect:
  outcome: error
  attempts: []
  summary: [No plan could be made, Try again]
