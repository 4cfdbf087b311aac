"""What a model costs."""

import math

import keras
import tensorflow as tf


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
