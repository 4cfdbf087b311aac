# Channel attention from each channel's mean.
attention:
  pooling: avg  # none | max | avg | combination
  spatial: false
