# Does a wider MLP help? Of 16 channels, these reductions leave 1, 4 and 16 hidden units.
study:
  seeds: 5
  vary:
    attention.pooling: [none, combination]
    attention.reduction: [16, 4, 1]
