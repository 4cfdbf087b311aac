# No channel attention; then spatial attention.
attention:
  pooling: none  # none | max | avg | combination
  spatial: true  # one more gate, for each position
