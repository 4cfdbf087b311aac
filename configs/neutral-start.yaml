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
  learning_rate: 0.001
  schedule: cosine
study:
  seeds: 4
  vary:
    model.freeze: [all, 0]
    attention.start: [usual, neutral]
