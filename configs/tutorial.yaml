# The three poolings for 10 epochs, and each with pooled and with direct spatial attention for 5.
# `--epoch 5` sets them all against each other after equal training.
study:
  seeds: 5
  variants:
    max: {attention.pooling: max}
    avg: {attention.pooling: avg}
    combination: {attention.pooling: combination}
    max+pooled:
      attention: {pooling: max, spatial: true, spatial_conv: pooled}
      train: {epochs: 5}
    avg+pooled:
      attention: {pooling: avg, spatial: true, spatial_conv: pooled}
      train: {epochs: 5}
    combination+pooled:
      attention: {pooling: combination, spatial: true, spatial_conv: pooled}
      train: {epochs: 5}
    max+direct:
      attention: {pooling: max, spatial: true, spatial_conv: direct}
      train: {epochs: 5}
    avg+direct:
      attention: {pooling: avg, spatial: true, spatial_conv: direct}
      train: {epochs: 5}
    combination+direct:
      attention: {pooling: combination, spatial: true, spatial_conv: direct}
      train: {epochs: 5}
