# Channel attention from each channel's maximum; then spatial attention.
attention:
  pooling: max  # none | max | avg | combination
  spatial: true  # one more gate, for each position
