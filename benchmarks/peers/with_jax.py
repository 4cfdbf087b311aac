"""Flax and Optax, an epoch in one compiled scan. Has the tiny backbone and the `cbam` block's poolings."""

from typing import Any

import jax
import numpy as np
import optax
from flax import linen
from jax import numpy as jnp

from benchmarks.peers.task import Task

task = Task.from_command_line()
attention, settings, width = task.config["attention"], task.config["train"], task.config["model"]["width"]
POOLS = {"none": [], "max": [jnp.max], "avg": [jnp.mean], "combination": [jnp.max, jnp.mean]}


class Tiny(linen.Module):
    @linen.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = linen.relu(linen.Conv(width, (3, 3), strides=2, padding="VALID")(x))
        if pools := POOLS[attention["pooling"]]:
            hidden = max(1, width // attention["reduction"])
            mlp = linen.Sequential([linen.Dense(hidden), linen.relu, linen.Dense(width), linen.sigmoid])
            x *= sum(mlp(pool(x, (1, 2))) for pool in pools)[:, None, None]
        if attention["spatial"]:
            x *= linen.sigmoid(linen.Conv(1, (3, 3))(jnp.stack([x.max(3), x.mean(3)], axis=3)))
        return linen.Dense(10)(x.reshape(x.shape[0], -1))


def loss(weights: Any, images: jax.Array, labels: jax.Array) -> jax.Array:
    return optax.softmax_cross_entropy_with_integer_labels(Tiny().apply(weights, images), labels).mean()


@jax.jit
def train_epoch(state: Any, images: jax.Array, labels: jax.Array, batches: jax.Array) -> Any:
    def step(state: Any, rows: jax.Array) -> tuple[Any, None]:
        changes, moments = optimizer.update(jax.grad(loss)(state[0], images[rows], labels[rows]), state[1])
        return (optax.apply_updates(state[0], changes), moments), None

    return jax.lax.scan(step, state, batches)[0]


images, labels = jax.device_put(task.split("train"))
optimizer = optax.adam(settings["learning_rate"], eps=1e-7)
weights = Tiny().init(jax.random.key(0), images[:1])
state = weights, optimizer.init(weights)
task.mark()
for _ in range(settings["epochs"]):
    batches = np.random.permutation(len(labels)).reshape(-1, settings["batch_size"])
    state = jax.block_until_ready(train_epoch(state, images, labels, batches))
    task.mark()
images, labels = task.split("test")
task.answer(np.mean(Tiny().apply(state[0], images).argmax(axis=1) == labels))
