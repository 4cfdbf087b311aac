# Hu et al., "Squeeze-and-Excitation Networks", 2018: channel attention from the mean.
name: SE
attention:
  pooling: avg
