format: 1
calls:
- reply:
    text: '{"claims": [{"doi": "10.5555/case-04", "quote": "We propose that dremanib may improve memory in rats.", "start": 42, "endpoint": "memory", "species": "rats", "negated": false, "kind": "hypothesis"}]}'
    usage:
      input: 120
      output: 49
