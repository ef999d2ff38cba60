format: 1
calls:
- reply:
    text: '{"claims": [{"doi": "10.5555/case-01", "quote": "Velorin lowered blood pressure in mice by 12 mmHg.", "start": 35, "endpoint": "blood pressure", "species": "mice", "negated": false, "kind": "finding"}]}'
    usage:
      input: 120
      output: 50
