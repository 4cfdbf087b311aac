# Over 99.4% on MNIST, in a few minutes on two cores.
# Chosen on a validation split: see docs/results.md.
attention:
  pooling: avg
  reduction: 4
model:
  backbone: convnet
train:
  epochs: 9
  batch_size: 128
  learning_rate: 0.005
  optimizer: adamw
  weight_decay: 0.05
  schedule: cosine
  augment: shift
