"""`Model.fit`. Modes: stock; tuned (XLA, many steps a call); layers (tuned, with cbam's public layers)."""

import keras

from benchmarks.peers.stock_model import stock_model
from benchmarks.peers.task import Task

task = Task.from_command_line()
(images, labels), settings = task.split("train"), task.config["train"]
model = stock_model(task.config, images.shape[1:], is_public=task.mode == "layers")
steps = min(125, max(1, len(images) // settings["batch_size"]))
tuning = {} if task.mode == "stock" else {"jit_compile": True, "steps_per_execution": steps}
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"], **tuning)
task.mark()
clock = keras.callbacks.LambdaCallback(on_epoch_end=task.mark)
model.fit(images, labels, settings["batch_size"], settings["epochs"], verbose=0, callbacks=[clock])
task.answer(model.evaluate(*task.split("test"), batch_size=500, verbose=0)[1])
