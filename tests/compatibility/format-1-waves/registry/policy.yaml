format: 1

# A rule set looser than its default is printed in every report.
uses: 3           # draws that a probe may be in
pool_factor: 1    # probes with uses left that a pool needs, as a multiple of the draw

# An example: its key comes from this phrase, so anyone can read its probes, and its ledger
# stays local. For probes of your own, make a workspace with `evalgap init`.
example: true
example_phrase: "a stored workspace keeps opening"
