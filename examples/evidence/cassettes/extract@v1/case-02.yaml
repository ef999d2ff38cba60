format: 1
calls:
- reply:
    text: '{"claims": [{"doi": "10.5555/case-02", "quote": "Tavexil did not reduce body weight in rats over 12 weeks.", "start": 54, "endpoint": "body weight", "species": "rats", "negated": true, "kind": "finding"}]}'
    usage:
      input: 120
      output: 51
