format: 1
calls:
- reply:
    text: '{"endpoint": "cholesterol", "species": "rabbits"}'
    usage:
      input: 50
      output: 12
