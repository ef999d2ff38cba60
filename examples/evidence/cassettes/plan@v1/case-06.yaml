format: 1
calls:
- reply:
    text: '{"endpoint": "bone density", "species": "sheep"}'
    usage:
      input: 50
      output: 12
