# Does training in bfloat16 cost accuracy? It is quick only where the processor or GPU has that arithmetic.
attention: cbam
model:
  backbone: resnet
data:
  train_size: 6000
train:
  epochs: 3
  batch_size: 64
  learning_rate: 0.005
  schedule: cosine
study:
  seeds: 8
  vary:
    train.precision: [float32, bfloat16]
