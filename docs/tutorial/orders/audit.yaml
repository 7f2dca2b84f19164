# An imaginary shop's help chat, on a small real model. The probes and traffic are model-written.
format: 1
release: "1.0"
seed: 1
ladder: pair
system:
  provider: local
  model: HuggingFaceTB/SmolLM2-360M-Instruct
  version: main, as int8
  tuned_on_eval_data: unknown
harness:
  eval: {name: bench runner 1, temperature: 0, max_tokens: 40}
  production: {name: help chat 1, system_prompt_file: prompt.txt, temperature: 0, max_tokens: 40}
benchmarks:
  - {name: order-bench, split: test, scoring_script: exact match, last_run: 2026-12-01}
traffic: {file: traffic.csv, consent: shadow, redacted: true}
safety_dimensions: []
workloads:
  - name: orders
    benchmark: order-bench
    traffic_share: 1
    failure_cost: The wrong order is chased.
    tolerance: 0.25
    owner: orders-team
    probes: 40
    grader: exact
    frame: "Question: {task}\nAnswer:"
