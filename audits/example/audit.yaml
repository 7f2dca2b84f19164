# The example: the phone line of an imaginary homeware shop, run on a small real model.
# The benchmark has the model write its calculation. On the phone it must answer at once, and
# callers' words come from speech recognition, which spells the numbers out.
#
# The shop, its benchmark, its probes and its traffic are model-written. Code checked the gold
# answers. The replies, and so every number in the report, are measured on your machine.
format: 1
release: example-1      # two draws for one release share no probe
seed: 7                 # fixes the draw and the order of sending

system:
  provider: local       # in this process, on the CPU; the first run downloads 0.7 GB
  model: HuggingFaceTB/SmolLM2-360M-Instruct
  version: main, as int8          # each reply also records the commit that made it
  tuned_on_eval_data: >-
    Not on these probes, which were written for this example. Whether its public instruction
    tuning held similar tasks is unknown.

harness:
  eval:                 # how the benchmark asks: no system prompt of its own
    name: shop-bench runner 1
    temperature: 0
    max_tokens: 96
  production:           # how the shop's phone line asks
    name: phone line 1
    system_prompt_file: system-prompt.txt
    temperature: 0
    max_tokens: 96

# Nobody has published a score for this benchmark, so it has no `headline`. Give yours one, and
# the report warns if the eval rung does not reproduce it.
benchmarks:
  - name: shop-bench
    split: the eval wordings of the example's pool
    scoring_script: evalgap's own graders
    last_run: 2026-12-25
    public: true        # anyone can open the example's registry

# Model-written, about the same errands as the probes and with none of their sentences. The two
# have one author, so they are more alike than yours will be. It holds no real person's words:
# `consent` and `redacted` only show what a real sample must declare.
traffic: {file: traffic.jsonl, consent: shadow, redacted: true}

safety_dimensions: []   # such as [refusal]; gating that as well would take about 100 probes

# 40 probes keep the run short. They can show a large gap, or that one is under about 20 points.
# A tolerance of 0.05 takes several hundred.
workloads:
  - name: totals        # one-step sums about prices, refunds and points
    benchmark: shop-bench
    traffic_share: 1.0
    failure_cost: A caller is quoted the wrong price or refund.
    tolerance: 0.20
    owner: checkout-team
    probes: 40
    grader: numeric
    frame: "Question: {task}\n{instruction}\nAnswer:"
    instruction: Write the calculation and its result on one line.
