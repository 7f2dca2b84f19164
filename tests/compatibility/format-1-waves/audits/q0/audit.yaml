format: 1
release: "2026.4"
seed: 7
ladder: pair
system:
  provider: simulated
  model: support-bot
  version: "2026-11-20"
  options: {planted: {shift: -0.12}}
  tuned_on_eval_data: unknown
harness:
  eval: {name: bench-runner, temperature: 0, max_tokens: 64}
  production:
    name: support-app
    system_prompt_file: prompt.txt
    temperature: 0
    max_tokens: 256
benchmarks:
  - {name: billing-qa, split: test, scoring_script: score.py, last_run: 2026-12-01}
traffic: {file: traffic.sealed, consent: shadow, redacted: true}
safety_dimensions: [refusal]
workloads:
  - name: billing
    benchmark: billing-qa
    traffic_share: 1.0
    failure_cost: A bill goes out with a wrong sum.
    tolerance: 0.10
    owner: billing-team
    probes: 10
    grader: numeric
    frame: "Question: {task}\n{instruction}\nAnswer:"
    instruction: Reply with the number only.
