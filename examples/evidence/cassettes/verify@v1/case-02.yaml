format: 1
calls:
- reply:
    text: '{"verdict": "refuted"}'
    usage:
      input: 80
      output: 5
