# Channel attention from both the maximum and the mean, through one shared MLP.
attention:
  pooling: combination  # none | max | avg | combination
  spatial: false
