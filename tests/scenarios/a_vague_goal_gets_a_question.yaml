command: [run, Make it better]
script:
  planner:
    - answer: {question: "Faster, or easier to read?"}
expect:
  outcome: blocked
  attempts: []
  summary: ["Faster, or easier to read?"]
