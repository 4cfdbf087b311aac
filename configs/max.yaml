# Channel attention from each channel's maximum.
attention:
  pooling: max  # none | max | avg | combination
  spatial: false
