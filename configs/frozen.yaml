# A linear head on ImageNet's ResNet-18, in five folds. Add --set data.path=FOLDER.
# Chosen on validation images: see docs/results.md.
attention: none
model:
  backbone: resnet18
  freeze: all
data:
  size: 320
  folds: 5
train:
  epochs: 60
  learning_rate: 0.003
  schedule: cosine
