format: 1
calls:
- reply:
    text: '{"claims": [{"doi": "10.5555/case-03", "quote": "Quillamine sped wound healing in zebrafish by two days.", "start": 28, "endpoint": "wound healing", "species": "zebrafish", "negated": false, "kind": "finding"}]}'
    usage:
      input: 120
      output: 52
