# Written by `evalgap pipeline q1`, which overwrites any change made here.
# DVC deletes an output before its stage runs, unless it persists: all that a key bought does.
# The sealed replies are no output: out/journals.dvc tracks them, however they were collected.
# No stage depends on the pools, so a new probe leaves a finished audit alone.
stages:
  # One stage, since each wave adds its probes to draw.json.
  collect:
    cmd: [evalgap draw q1, evalgap collect q1]
    wdir: ../..
    deps:
      - audits/q1/audit.yaml
      - "audits/q1/prompt.txt"
      - "audits/q1/traffic.sealed"
    outs:
      - audits/q1/out/draw.json: {cache: false, persist: true}
      - audits/q1/out/collected.json: {cache: false, persist: true}
  grade:
    cmd: evalgap grade q1
    wdir: ../..
    deps:
      - audits/q1/audit.yaml
      - "audits/q1/prompt.txt"
      - "audits/q1/traffic.sealed"
      - audits/q1/out/collected.json
      - audits/q1/corrections.csv
    outs:
      - audits/q1/out/scores.csv: {cache: false, persist: true}
  measure:
    cmd: evalgap measure q1
    wdir: ../..
    deps:
      - audits/q1/audit.yaml
      - "audits/q1/prompt.txt"
      - "audits/q1/traffic.sealed"
      - audits/q1/out/scores.csv
      - registry/access
    outs:
      - audits/q1/out/measures.json: {cache: false, persist: true}
  fit:
    cmd: evalgap fit q1
    wdir: ../..
    deps:
      - audits/q1/audit.yaml
      - "audits/q1/prompt.txt"
      - "audits/q1/traffic.sealed"
      - audits/q1/out/scores.csv
      - audits/q1/out/measures.json
      - audits/q1/labels.csv
    params:
      - fit
    outs:
      - audits/q1/out/results.json: {cache: false}
      - audits/q1/out/terms.csv: {cache: false}
      - audits/q1/out/rungs.csv: {cache: false}
      - audits/q1/out/posterior.nc
    metrics:
      - audits/q1/out/metrics.json: {cache: false}
  report:
    cmd: evalgap report q1
    wdir: ../..
    deps:
      - audits/q1/audit.yaml
      - "audits/q1/prompt.txt"
      - "audits/q1/traffic.sealed"
      - audits/q1/out/scores.csv
      - audits/q1/out/measures.json
      - audits/q1/out/results.json
      - audits/q1/monitoring
    outs:
      - audits/q1/out/report.html
      - audits/q1/out/report.pdf
plots:
  - q1 terms:
      template: bar_horizontal
      title: "q1: accuracy, production minus eval, by cause"
      x: {out/terms.csv: points}
      y: {out/terms.csv: term}
  - q1 rungs:
      template: bar_horizontal
      title: "q1: accuracy on each rung"
      x: {out/rungs.csv: percent}
      y: {out/rungs.csv: rung}
