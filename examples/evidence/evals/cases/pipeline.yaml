# The papers are invented, and the labels are model-labelled.
- id: case-01
  category: plain
  input:
    doi: 10.5555/case-01
    question: Does velorin lower blood pressure in mice?
  expected:
    plan: blood pressure in mice
    extraction: finding
    verdict: supported

- id: case-02
  category: negation
  input:
    doi: 10.5555/case-02
    question: Does tavexil reduce body weight in rats?
  expected:
    plan: body weight in rats
    extraction: finding
    verdict: refuted

- id: case-03
  category: species mismatch
  input:
    doi: 10.5555/case-03
    question: Does quillamine speed wound healing in humans?
  expected:
    plan: wound healing in humans
    extraction: finding
    verdict: insufficient

- id: case-04
  category: hypothesis
  input:
    doi: 10.5555/case-04
    question: Does dremanib improve memory in rats?
  expected:
    plan: memory in rats
    extraction: hypothesis
    verdict: insufficient

- id: case-05
  category: retracted
  input:
    doi: 10.5555/case-05
    question: Does ostrazol slow tumour growth in mice?
  expected:
    plan: none
    extraction: none
    verdict: none

- id: case-06
  category: insufficient evidence
  input:
    doi: 10.5555/case-06
    question: Does pelcarin raise bone density in sheep?
  expected:
    plan: bone density in sheep
    extraction: finding
    verdict: insufficient
  acceptable:
    verdict:
    - refuted

- id: case-07
  category: endpoint confusion
  input:
    doi: 10.5555/case-07
    question: Does zorvane lower cholesterol in rabbits?
  expected:
    plan: cholesterol in rabbits
    extraction: none
    verdict: none

- id: case-08
  category: plain
  input:
    doi: 10.5555/case-08
    question: Does halvetin lengthen sleep in flies?
  expected:
    plan: sleep in flies
    extraction: finding
    verdict: supported
