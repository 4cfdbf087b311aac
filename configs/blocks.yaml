# Five attention blocks against none, where attention could matter: a digit among clutter. Each tunes its rate.
model:
  backbone: resnet
  depth: 8
  stem_stride: 2
data:
  name: cluttered-mnist
  train_size: 15000
train:
  epochs: 4
  batch_size: 64
  schedule: cosine
study:
  seeds: 5
  tune:
    train.learning_rate: [0.003, 0.01, 0.03]
  variants:
    none: {attention.pooling: none}
    SE: {attention.pooling: avg}
    CBAM:
      attention: {pooling: combination, merge: logits, spatial: true, spatial_kernel: 7, spatial_norm: true}
    ECA: {attention.block: eca}
    coordinate: {attention.block: coordinate}
    SimAM: {attention.block: simam}
