# The block of Woo et al., "CBAM: Convolutional Block Attention Module", 2018.
attention:
  pooling: combination
  merge: logits  # add the two poolings before the sigmoid
  spatial: true
  spatial_kernel: 7
  spatial_norm: true
