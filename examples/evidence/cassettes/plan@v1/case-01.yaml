format: 1
calls:
- reply:
    text: '{"endpoint": "blood pressure", "species": "mice"}'
    usage:
      input: 50
      output: 12
