# Fine-tunes ImageNet's ResNet-18 on CIFAR-10. For its class folders, add --set data.path=FOLDER.
attention: none
model:
  backbone: resnet18
  freeze: 2
data:
  name: cifar10
  size: 128  # the network shrinks an image 32 times, so 32×32 would leave it one position
train:
  epochs: 1
  batch_size: 64
  learning_rate: 0.0003
  schedule: cosine
