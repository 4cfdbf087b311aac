"""A study of blocks after a frozen ResNet-18, as a PyTorch loop that stores the trunk's features."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

from benchmarks.peers.task import Task
from benchmarks.peers.torch_models import block, classifier, resnet18

task = Task.from_command_line()
data, settings, variants = (task.config[key] for key in ("data", "train", "variants"))
torch.set_num_threads(task.threads)
files = sorted(Path(data["path"]).rglob("*.jpg"))
classes, labels = np.unique([each.parent.name for each in files], return_inverse=True)
labels = torch.from_numpy(labels)
with ThreadPoolExecutor(task.threads) as pool:
    pixels = np.stack(
        [*pool.map(lambda file: Image.open(file).convert("RGB").resize(data["size"], Image.BILINEAR), files)]
    )

started, trunk = time.perf_counter(), resnet18(variants[0]).to(memory_format=torch.channels_last).eval()
with torch.no_grad():
    features = torch.cat(
        [trunk(batch.permute(0, 3, 1, 2) / 255) for batch in torch.from_numpy(pixels).split(32)]
    )
trunk_seconds, epochs = time.perf_counter() - started, 0

for attention in variants * task.config["seeds"]:
    folds = torch.randperm(len(files)) % data["folds"]
    for fold in range(data["folds"]):
        head = classifier([block(512, attention)], 512, len(classes))
        optimizer = torch.optim.Adam(head.parameters(), fused=True)
        train, test = (torch.nonzero(each)[:, 0] for each in (folds != fold, folds == fold))
        for _ in range(settings["epochs"]):
            head.train()
            for rows in train[torch.randperm(len(train))].split(settings["batch_size"]):
                optimizer.zero_grad()
                nn.functional.cross_entropy(head(features[rows]), labels[rows]).backward()
                optimizer.step()
            with torch.no_grad():
                torch.cat([head.eval()(features[rows]) for rows in test.split(128)])
            epochs += 1
print(json.dumps({"trunk_seconds": trunk_seconds, "epochs": epochs}))
