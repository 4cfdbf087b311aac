# Does any pooling help, with or without spatial attention? Run it with `cbam compare`.
study:
  seeds: 5
  vary:
    attention.spatial: [false, true]
    attention.pooling: [none, max, avg, combination]
