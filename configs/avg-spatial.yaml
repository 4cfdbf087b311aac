# Channel attention from each channel's mean; then spatial attention.
attention:
  pooling: avg  # none | max | avg | combination
  spatial: true  # one more gate, for each position
