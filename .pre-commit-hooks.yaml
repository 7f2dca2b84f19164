- id: evalgap-check
  name: evalgap leak scan
  description: Refuses a commit that holds probe wording, the registry's canary or a key file.
  entry: evalgap check --staged
  # The evalgap on PATH, which is the version that wrote the registry.
  language: system
  pass_filenames: false
  always_run: true
  verbose: true
  stages: [pre-commit]
