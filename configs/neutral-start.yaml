# Does it matter how a block starts in a pretrained network? Add --set data.path=FOLDER --split validation.
attention: cbam
model:
  backbone: resnet18
data:
  size: 64
  train_size: 640
  validation: 0.2
train:
  epochs: 3
  schedule: cosine
study:
  seeds: 4
  vary:
    model.freeze: [all, 0]
    train.learning_rate: [0.0001, 0.0003, 0.001]
    attention.start: [usual, neutral]
