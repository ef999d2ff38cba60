format: 1
calls:
- reply:
    text: '{"claims": [{"doi": "10.5555/case-08", "quote": "Halvetin lengthened sleep in flies by 90 minutes a night.", "start": 33, "endpoint": "sleep", "species": "flies", "negated": false, "kind": "finding"}]}'
    usage:
      input: 120
      output: 50
