format: 1
calls:
- reply:
    text: '{"endpoint": "wound healing", "species": "humans"}'
    usage:
      input: 50
      output: 12
