"""The inputs behind vectors/backbones.npz. They need only NumPy, so that timm can be given the same."""

import numpy as np

UNITS = {"resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3), "resnet50": (3, 4, 6, 3)}


def picture():
    return np.random.RandomState(0).rand(1, 45, 70, 3).astype("float32")


def made_up_weights(backbone):
    random, weights = np.random.RandomState(0), {}

    def add(conv, norm, inputs, outputs, size):
        reach = (3 / (inputs * size * size)) ** 0.5
        weights[f"{conv}.weight"] = random.uniform(-reach, reach, (outputs, inputs, size, size))
        for part, middle in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            weights[f"{norm}.{part}"] = middle + random.uniform(-0.2, 0.2, outputs)

    add("conv1", "bn1", 3, channels := 64, 7)
    for stage, units in enumerate(UNITS[backbone], 1):
        width = 32 * 2**stage
        convs = [(width, 1), (width, 3), (4 * width, 1)] if backbone == "resnet50" else [(width, 3)] * 2
        for unit in range(units):
            name, entering = f"layer{stage}.{unit}", channels
            for number, (outputs, size) in enumerate(convs, 1):
                add(f"{name}.conv{number}", f"{name}.bn{number}", channels, outputs, size)
                channels = outputs
            if entering != channels:
                add(f"{name}.downsample.0", f"{name}.downsample.1", entering, channels, 1)
    return {key: value.astype("float32") for key, value in weights.items()}
