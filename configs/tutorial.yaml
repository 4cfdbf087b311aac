# The three poolings for 10 epochs, and each with two kinds of spatial attention for 5.
# `--epoch 5` sets them all against each other after equal training.
study:
  seeds: 5
  variants:
    channel: {}
    pooled: {attention.spatial: true, train.epochs: 5}
    direct: {attention.spatial: true, attention.spatial_conv: direct, train.epochs: 5}
  vary:
    attention.pooling: [max, avg, combination]
