# The design choices that the CBAM paper tested, around its own block.
attention:
  pooling: combination
  merge: logits
  spatial: true
  spatial_norm: true
study:
  seeds: 5
  vary:
    attention.spatial_kernel: [7, 3]
    attention.spatial_conv: [pooled, direct]
    attention.order: [channel-first, spatial-first, parallel]
  baseline: CBAM
