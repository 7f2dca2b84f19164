format: 1

# The folders under audits/ that `dvc repro` runs. `evalgap pipeline NAME` adds one.
audits: []

# A change here refits the model. It spends no use and calls no model.
fit:
  level: 0.95          # the probability that each interval holds
  draws: 1000          # for each chain
  tune: 500
  chains: 4
  target_accept: 0.9
  seed: 1
