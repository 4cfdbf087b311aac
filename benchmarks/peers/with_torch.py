"""PyTorch with resident data and fused Adam. Modes: eager, compiled. Has the `cbam` block's poolings."""

import torch
from torch import Tensor, nn

from benchmarks.peers.task import Task

task = Task.from_command_line()
attention, backbone, settings = (task.config[section] for section in ("attention", "model", "train"))
torch.set_num_threads(task.threads)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = max(1, width // attention["reduction"])
        self.pools = {"none": [], "max": [torch.amax], "avg": [torch.mean]}.get(
            attention["pooling"], [torch.amax, torch.mean]
        )
        if self.pools:
            self.mlp = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width))
        if attention["spatial"]:
            self.conv = nn.Conv2d(2, 1, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        if self.pools:
            x = x * sum(self.mlp(pool(x, (2, 3))).sigmoid() for pool in self.pools)[:, :, None, None]
        if attention["spatial"]:
            x = x * self.conv(torch.cat([x.amax(1, keepdim=True), x.mean(1, keepdim=True)], 1)).sigmoid()
        return x


def normed(inputs: int, outputs: int, size: int = 3) -> nn.Module:
    stride = 2 if outputs == 2 * inputs else 1
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            normed(inputs, outputs), nn.ReLU(), normed(outputs, outputs), Block(outputs)
        )
        self.shortcut = nn.Identity() if inputs == outputs else normed(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return (self.branch(x) + self.shortcut(x)).relu()


def network() -> nn.Module:
    """At each backbone's default depth."""
    w = backbone["width"]
    if backbone["backbone"] == "tiny":
        return nn.Sequential(nn.Conv2d(1, w, 3, 2), nn.ReLU(), Block(w), nn.Flatten(), nn.Linear(169 * w, 10))
    if backbone["backbone"] == "resnet":
        body = [normed(1, w), nn.ReLU(), Residual(w, w), Residual(w, 2 * w), Residual(2 * w, 4 * w)]
    else:
        stages = [(1, w), (w, 2 * w), (2 * w, 4 * w)]
        body = [nn.Sequential(normed(a, b), nn.ReLU(), normed(b, b), nn.ReLU(), Block(b)) for a, b in stages]
    whole = nn.Sequential(*body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4 * w, 10))
    return whole.to(memory_format=torch.channels_last)


def tensors(name: str) -> tuple[Tensor, Tensor]:
    images, labels = task.split(name)
    return torch.from_numpy(images).reshape(-1, 1, 28, 28), torch.from_numpy(labels).long()


def loss(images: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(model(images), labels)


model, (images, labels) = network(), tensors("train")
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
