format: 1
calls:
- reply:
    text: '{"verdict": "supported"}'
    usage:
      input: 80
      output: 6
