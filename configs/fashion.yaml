# Over 92% on Fashion-MNIST, which is downloaded on first use.
# Chosen on a validation split: see docs/results.md.
attention:
  pooling: avg
  reduction: 4
model:
  backbone: convnet
data:
  name: fashion-mnist
train:
  epochs: 10
  batch_size: 128
  learning_rate: 0.005
  optimizer: adamw
  weight_decay: 0.05
  schedule: cosine
