"""PyTorch with resident data and fused Adam. Modes: eager, compiled."""

import torch
from torch import Tensor, nn

from benchmarks.peers.task import Task
from benchmarks.peers.torch_models import network

task = Task.from_command_line()
attention, backbone, settings = (task.config[section] for section in ("attention", "model", "train"))
torch.set_num_threads(task.threads)


def tensors(name: str) -> tuple[Tensor, Tensor]:
    images, labels = map(torch.from_numpy, task.split(name))
    if backbone["backbone"] == "resnet18":
        return images.repeat(1, 1, 1, 3).permute(0, 3, 1, 2), labels.long()
    return images.reshape(-1, 1, 28, 28), labels.long()


def loss(images: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(model(images), labels)


model, (images, labels) = network(backbone, attention), tensors("train")
objective = torch.compile(loss, options={"cpp_wrapper": True}) if task.mode == "compiled" else loss
optimizer = torch.optim.Adam(model.parameters(), eps=1e-7, fused=True)
task.mark()
for _ in range(settings["epochs"]):
    order = torch.randperm(len(labels))
    for batch in zip(*(each[order].split(settings["batch_size"]) for each in (images, labels)), strict=True):
        optimizer.zero_grad()
        objective(*batch).backward()
        optimizer.step()
    task.mark()
images, labels = tensors("test")
with torch.no_grad():
    guesses = torch.cat([model.eval()(batch).argmax(1) for batch in images.split(500)])
task.answer((guesses == labels).float().mean())
