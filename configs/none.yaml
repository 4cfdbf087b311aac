# No channel attention.
attention:
  pooling: none  # none | max | avg | combination
  spatial: false
