# Fine-tunes the last two stages of ImageNet's ResNet-18, in five folds. Add --set data.path=FOLDER.
# Chosen on a validation split: see docs/results.md.
attention: none
model:
  backbone: resnet18
  freeze: 2
data:
  size: 128
  folds: 5
train:
  epochs: 6
  learning_rate: 0.0003
  schedule: cosine
  augment: flip
