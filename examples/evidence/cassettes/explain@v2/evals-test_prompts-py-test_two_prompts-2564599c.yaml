format: 1
calls:
- test: evals/test_prompts.py::test_two_prompts
  model: SmolLM2-1.7B-Instruct
  prompt: |
    system:
      Answer the question in one sentence, using only the abstract. If the abstract does not settle the question, say that it is not known.
    user:
      Abstract: We gave velorin daily for 28 days. Velorin lowered blood pressure in mice by 12 mmHg. Heart rate was similar in both groups.

      Question: Does velorin lower blood pressure in mice?
  reply:
    text: Yes, velorin lowered blood pressure in mice by 12 mmHg.
    usage:
      input: 93
      output: 18
      cache_read: 3
- test: evals/test_prompts.py::test_two_prompts
  model: SmolLM2-1.7B-Instruct
  prompt: |
    system:
      Answer the question in one sentence, using only the abstract. If the abstract does not settle the question, say that it is not known.
    user:
      Abstract: We gave velorin daily for 28 days. Velorin lowered blood pressure in mice by 12 mmHg. Heart rate was similar in both groups.

      Question: Does velorin raise heart rate in mice?
  reply:
    text: It is not known whether velorin raises heart rate in mice.
    usage:
      input: 93
      output: 15
      cache_read: 81
- test: evals/test_prompts.py::test_two_prompts
  model: SmolLM2-1.7B-Instruct
  prompt: |
    system:
      Answer the question in one sentence, using only the abstract. If the abstract does not settle the question, say that it is not known.
    user:
      Abstract: Earlier work suggested that tavexil reduces appetite. Tavexil did not reduce body weight in rats over 12 weeks.

      Question: Does tavexil reduce body weight in rats?
  reply:
    text: It is not known whether tavexil reduces body weight in rats.
    usage:
      input: 87
      output: 16
      cache_read: 38
- test: evals/test_prompts.py::test_two_prompts
  model: SmolLM2-1.7B-Instruct
  prompt: |
    system:
      Answer the question in one sentence, using only the abstract. If the abstract does not settle the question, say that it is not known.
    user:
      Abstract: Fins were clipped on day 0. Quillamine sped wound healing in zebrafish by two days. Human trials have not begun.

      Question: Does quillamine speed wound healing in humans?
  reply:
    text: It is not known whether quillamine speeds wound healing in humans.
    usage:
      input: 87
      output: 15
      cache_read: 38
- test: evals/test_prompts.py::test_two_prompts
  model: SmolLM2-1.7B-Instruct
  prompt: |
    system:
      Answer the question in one sentence, using only the abstract. If the abstract does not settle the question, say that it is not known.
    user:
      Abstract: Dremanib crosses the blood-brain barrier. We propose that dremanib may improve memory in rats.

      Question: Does dremanib improve memory in rats?
  reply:
    text: It is not known whether dremanib improves memory in rats.
    usage:
      input: 80
      output: 14
      cache_read: 38
- test: evals/test_prompts.py::test_two_prompts
  model: SmolLM2-1.7B-Instruct
  prompt: |
    system:
      Answer the question in one sentence, using only the abstract. If the abstract does not settle the question, say that it is not known.
    user:
      Abstract: Three animals completed this pilot. Bone density in sheep varied widely after pelcarin, with two rising and one falling.

      Question: Does pelcarin raise bone density in sheep?
  reply:
    text: Pelcarin does not raise bone density in sheep.
    usage:
      input: 82
      output: 13
      cache_read: 38
- test: evals/test_prompts.py::test_two_prompts
  model: SmolLM2-1.7B-Instruct
  prompt: |
    system:
      Answer the question in one sentence, using only the abstract. If the abstract does not settle the question, say that it is not known.
    user:
      Abstract: Zorvane lowered triglycerides in rabbits by a third. Other lipids were not measured.

      Question: Does zorvane lower cholesterol in rabbits?
  reply:
    text: It is not known whether zorvane lowers cholesterol in rabbits.
    usage:
      input: 76
      output: 15
      cache_read: 38
- test: evals/test_prompts.py::test_two_prompts
  model: SmolLM2-1.7B-Instruct
  prompt: |
    system:
      Answer the question in one sentence, using only the abstract. If the abstract does not settle the question, say that it is not known.
    user:
      Abstract: Activity was logged each minute. Halvetin lengthened sleep in flies by 90 minutes a night.

      Question: Does halvetin lengthen sleep in flies?
  reply:
    text: Yes, halvetin lengthens sleep in flies.
    usage:
      input: 79
      output: 12
      cache_read: 38
