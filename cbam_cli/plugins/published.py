"""Pretrained weights on the Hugging Face Hub, each pinned by its revision and its checksum."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Published:
    repository: str
    revision: str
    sha256: str  # of its model.safetensors
    licence: str
