format: 1

# A rule set looser than its default is printed in every report.
uses: 3           # draws that a probe may be in
pool_factor: 3    # probes with uses left that a pool needs, as a multiple of the draw

# Uses are counted on the branch probe-ledger, and pushed to `origin` where there is one.
# `ledger_remote: NAME` requires that remote instead; `ledger: local` never pushes.
ledger: shared
