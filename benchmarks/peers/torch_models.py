"""The networks in PyTorch. `attention` and `backbone` are sections of a resolved config."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

Section = dict[str, Any]
POOLS = {"none": [], "max": [torch.amax], "avg": [torch.mean], "combination": [torch.amax, torch.mean]}


class Cbam(nn.Module):
    def __init__(self, width: int, attention: Section) -> None:
        super().__init__()
        hidden, size = max(1, width // attention["reduction"]), attention["spatial_kernel"]
        self.attention, self.pools = attention, POOLS[attention["pooling"]]
        if self.pools:
            self.mlp = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width))
        if attention["spatial"]:
            norm = nn.BatchNorm2d(1) if attention["spatial_norm"] else nn.Identity()
            self.conv = nn.Sequential(nn.Conv2d(2, 1, size, padding=size // 2), norm)

    def forward(self, x: Tensor) -> Tensor:
        if logits := [self.mlp(pool(x, (2, 3))) for pool in self.pools]:
            gate = (
                sum(logits).sigmoid()
                if self.attention["merge"] == "logits"
                else sum(map(torch.sigmoid, logits))
            )
            x = x * gate[:, :, None, None]
        if self.attention["spatial"]:
            x = x * self.conv(torch.cat([x.amax(1, keepdim=True), x.mean(1, keepdim=True)], 1)).sigmoid()
        return x


class Eca(nn.Module):
    def __init__(self, width: int, attention: Section) -> None:
        super().__init__()
        self.conv = nn.Conv1d(1, 1, attention["kernel_size"], padding="same", bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.conv(x.mean((2, 3))[:, None]).sigmoid()[:, 0, :, None, None]


def block(width: int, attention: Section) -> nn.Module:
    return {"cbam": Cbam, "eca": Eca}[attention["block"]](width, attention)


def normed(inputs: int, outputs: int, size: int = 3) -> nn.Module:
    stride = 2 if outputs == 2 * inputs or size == 7 else 1
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, attention: Section) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            normed(inputs, outputs),
            nn.ReLU(inplace=True),
            normed(outputs, outputs),
            block(outputs, attention),
        )
        self.shortcut = nn.Identity() if inputs == outputs else normed(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return (self.branch(x) + self.shortcut(x)).relu_()


def resnet18(attention: Section) -> nn.Module:
    """With random weights, which take as long as pretrained ones."""
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    units = [Residual(inputs, outputs, attention) for inputs, outputs in pairwise(widths)]
    return nn.Sequential(normed(3, 64, 7), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1), *units)


def classifier(body: list[nn.Module], width: int, classes: int) -> nn.Module:
    whole = nn.Sequential(*body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes))
    return whole.to(memory_format=torch.channels_last)


def network(backbone: Section, attention: Section) -> nn.Module:
    """At each backbone's default depth."""
    if backbone["backbone"] == "resnet18":
        return classifier([resnet18(attention)], 512, 10)
    w = backbone["width"]
    if backbone["backbone"] == "tiny":
        return nn.Sequential(
            nn.Conv2d(1, w, 3, 2), nn.ReLU(), block(w, attention), nn.Flatten(), nn.Linear(169 * w, 10)
        )
    if backbone["backbone"] == "resnet":
        body = [
            normed(1, w),
            nn.ReLU(),
            *(Residual(a, b, attention) for a, b in pairwise([w, w, 2 * w, 4 * w])),
        ]
    else:
        body = [
            nn.Sequential(normed(a, b), nn.ReLU(), normed(b, b), nn.ReLU(), block(b, attention))
            for a, b in pairwise([1, w, 2 * w, 4 * w])
        ]
    return classifier(body, 4 * w, 10)
