# Channel attention from both the maximum and the mean, through one shared MLP; then spatial attention.
attention:
  pooling: combination  # none | max | avg | combination
  spatial: true  # one more gate, for each position
