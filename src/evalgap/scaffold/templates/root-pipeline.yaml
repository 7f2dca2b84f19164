# `dvc repro` runs every audit that params.yaml lists. An audit's own stages are in
# audits/NAME/dvc.yaml, which evalgap writes, so that each audit has its own lock.
stages:
  verify:
    desc: Check the registry's structure and signatures. Needs no key.
    cmd: evalgap verify
    deps:
      - registry
  pipeline:
    foreach: ${audits}
    do:
      desc: Keep the audit's dvc.yaml in step with the files that its audit.yaml names.
      cmd: evalgap pipeline ${item}
      deps:
        - audits/${item}/audit.yaml
      outs:
        - audits/${item}/out/inputs.json:
            cache: false
  audit:
    foreach: ${audits}
    do:
      desc: Print the finding, once the audit's own stages have run.
      cmd: evalgap summary ${item} --format text
      deps:
        - audits/${item}/out/inputs.json
        - audits/${item}/out/metrics.json
        - audits/${item}/out/report.html
