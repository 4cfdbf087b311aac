# What do test images with a copy in training do to a score? Add --set data.path=FOLDER.
model:
  backbone: resnet18
  freeze: all
attention:
  place: stage
  stages: [4]
data:
  size: 224
train:
  epochs: 30
  schedule: cosine
study:
  seeds: 3
  vary:
    data.duplicates: [drop, keep]
    attention: [none, se, cbam]
  tune:
    train.learning_rate: [0.001, 0.003, 0.01]
