script:
  executor:
    - {http: 400, message: You have reached your specified API usage limits.}
expect:
  outcome: error
  attempts: []
  conversations: {executor: 1}
  summary: [The account cannot spend any more, usage limits]
