# Is combination's effect only its doubled gate? With `merge: gates` the gate starts near 1; with
# `merge: logits` it has both poolings but starts near 1/2, as max and avg do. Try `--epoch 2` too.
study:
  seeds: 5
  vary:
    attention.pooling: [none, max, avg, combination]
    attention.merge: [gates, logits]
  baseline: max
