format: 1
calls:
- reply:
    text: '{"endpoint": "memory", "species": "rats"}'
    usage:
      input: 50
      output: 10
