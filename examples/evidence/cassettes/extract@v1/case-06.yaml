format: 1
calls:
- reply:
    text: '{"claims": [{"doi": "10.5555/case-06", "quote": "Bone density in sheep varied widely after pelcarin, with two rising and one falling.", "start": 36, "endpoint": "bone density", "species": "sheep", "negated": false, "kind": "finding"}]}'
    usage:
      input: 120
      output: 58
