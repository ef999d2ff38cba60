format: 1
calls:
- reply:
    text: '{"verdict": "insufficient"}'
    usage:
      input: 80
      output: 6
