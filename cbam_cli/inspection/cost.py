"""What a model costs."""

import math
import time

import keras
import numpy as np
import tensorflow as tf

from cbam_cli.training.inference import Inference
from cbam_cli.training.network import Network

TIMING_SECONDS = 0.15
FEWEST_PASSES = 3


def multiply_adds(model: keras.Model) -> int:
    """For one image, in convolutions and matrix products. Counted on the graph, so plug-ins count too."""
    image = tf.TensorSpec((1, *model.input.shape[1:]))
    total = 0
    for op in tf.function(model, autograph=False).get_concrete_function(image).graph.get_operations():
        if op.type == "Conv2D":
            per_output = math.prod(op.inputs[1].shape[:3])
        elif op.type == "DepthwiseConv2dNative":
            per_output = math.prod(op.inputs[1].shape[:2])
        elif op.type in ("MatMul", "BatchMatMulV2", "BatchMatMulV3"):
            transposed = op.get_attr("transpose_a" if op.type == "MatMul" else "adj_x")
            per_output = op.inputs[0].shape[-2 if transposed else -1]
        else:
            continue
        total += per_output * (op.outputs[0].shape.num_elements() or 0)
    return total


def inference_seconds(model: keras.Model) -> float:
    """For each image of a batch, in the quickest of several passes: the one that was least disturbed."""
    inference = Inference(Network(model))
    images = np.random.default_rng(0).integers(
        256, size=(inference.call_size, *model.input.shape[1:]), dtype="uint8"
    )
    inference.logits(images)
    times: list[float] = []
    while len(times) < FEWEST_PASSES or sum(times) < TIMING_SECONDS:
        started = time.perf_counter()
        inference.logits(images)
        times.append(time.perf_counter() - started)
    return min(times) / len(images)
