format: 1
calls:
- reply:
    text: '{"endpoint": "sleep", "species": "flies"}'
    usage:
      input: 50
      output: 10
