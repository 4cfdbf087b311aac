"""Valid configs, for property tests."""

from hypothesis import strategies as st


def section(required=None, **optional):
    return st.fixed_dictionaries(
        {key: st.just(value) for key, value in (required or {}).items()}, optional=optional
    )


def words(text):
    return st.sampled_from(text.split())


ODD, SMALL = st.sampled_from([1, 3, 7]), st.integers(1, 6)
DOCUMENTS = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 2**31 - 3),
        "attention": section(
            pooling=words("none max avg combination"),
            spatial=st.booleans(),
            reduction=SMALL,
            merge=words("gates logits"),
            spatial_conv=words("pooled direct"),
            spatial_kernel=ODD,
            spatial_norm=st.booleans(),
            order=words("channel-first spatial-first parallel"),
        )
        | section({"block": "eca"}, kernel_size=ODD)
        | section({"block": "coordinate"}, reduction=SMALL)
        | section({"block": "simam"}, epsilon=st.floats(1e-9, 1)),
        "model": section(width=SMALL)
        | section(
            {"backbone": "convnet", "width": 2},
            depth=st.integers(1, 3),
            dropout=st.floats(0, 0.9),
            stem_stride=SMALL,
        )
        | section({"backbone": "resnet", "width": 2}, stem_stride=SMALL),
        "data": section(train_size=SMALL, validation=st.floats(0, 0.9), size=st.integers(3, 40)),
        "train": section(
            epochs=SMALL,
            learning_rate=st.floats(1e-12, 10),
            optimizer=words("adam adamw sgd"),
            schedule=words("constant cosine"),
            augment=st.lists(words("shift flip")),
        ),
    }
)
