format: 1
calls:
- reply:
    text: '{"endpoint": "body weight", "species": "rats"}'
    usage:
      input: 50
      output: 11
