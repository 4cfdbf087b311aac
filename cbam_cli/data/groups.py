"""Groups of images, such as one patient's, and the units that no split may part."""

import re

import numpy as np

from cbam_cli.config.schema import Data
from cbam_cli.data.dataset import Dataset, Integers
from cbam_cli.errors import InputError


def groups_of(dataset: Dataset, data: Data) -> list[str] | None:
    """Each image's: by `data.group` if it is set, and otherwise from a table's column."""
    if not data.group:
        return dataset.groups
    if not dataset.names:
        raise InputError(
            "data.group reads files' paths, but these images have none. A CSV can have a group column"
        )
    pattern, groups = re.compile(data.group), []
    for name in dataset.names:
        if not (match := pattern.search(name)):
            raise InputError(f"data.group finds no group in {name}")
        groups.append("/".join(part for part in match.groups() if part) or match[0])
    return groups


def units_of(count: int, copies: Integers | None, groups: list[str] | None) -> Integers:
    """For each image, the first of all that copies and groups tie it to."""
    units = np.arange(count) if copies is None else copies
    if not groups:
        return units
    from scipy.sparse import coo_array, csgraph

    _, firsts, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    ends = np.tile(np.arange(count), 2), np.concatenate([units, firsts[group_of_row]])
    _, components = csgraph.connected_components(coo_array((np.ones(2 * count), ends), (count, count)), False)
    return np.asarray(np.unique(components, return_index=True)[1][components])


def require_groups_apart(groups: list[str], rows: dict[str, Integers]) -> None:
    homes: dict[str, str] = {}
    shared: dict[str, str] = {}
    for split, members in rows.items():
        for group in (groups[row] for row in members.tolist()):
            if homes.setdefault(group, split) != split:
                shared.setdefault(group, split)
    if shared:
        group, split = next(iter(shared.items()))
        more = f", as do {len(shared) - 1:,} other groups" if len(shared) > 1 else ""
        raise InputError(
            f"the group {group!r} lies in both the {homes[group]} and the {split} split{more}. "
            "Set data.folds, such as to 5, to pool the splits and cross-validate by group"
        )
