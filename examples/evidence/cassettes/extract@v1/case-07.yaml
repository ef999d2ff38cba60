format: 1
calls:
- reply:
    text: '{"claims": []}'
    usage:
      input: 120
      output: 3
