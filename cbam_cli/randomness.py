"""Random streams named by their purpose, so that no draw depends on what was drawn before it."""

import hashlib

import numpy as np


def derived_seed(*purpose: str | int) -> int:
    digest = hashlib.sha256("/".join(map(str, purpose)).encode()).digest()
    return int.from_bytes(digest[:8]) % (2**31 - 2)  # Keras reduces larger seeds


def stream(*purpose: str | int) -> np.random.RandomState:
    # Unlike Generator, RandomState promises the same numbers in every NumPy release.
    return np.random.RandomState(derived_seed(*purpose))
