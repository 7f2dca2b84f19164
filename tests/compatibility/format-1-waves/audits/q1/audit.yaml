format: 1
release: "2027.1"
seed: 7
sequential: true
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
    traffic_share: 0.8
    failure_cost: A bill goes out with a wrong sum.
    tolerance: 0.10
    owner: billing-team
    probes: 64
    grader: numeric
    frame: "Question: {task}\n{instruction}\nAnswer:"
    instruction: Reply with the number only.
  - name: advice
    benchmark: billing-qa
    traffic_share: 0.2
    failure_cost: A customer is told the wrong number of vouchers.
    tolerance: 0.10
    owner: billing-team
    probes: 4
    ladder: pair
    grader: judge
    frame: "Question: {task}\nAnswer:"
judge: {provider: openai, model: referee, base_url: "http://127.0.0.1:45587/v1"}
realism: {probes: 1}
monitoring: {samples_per_day: 10}
