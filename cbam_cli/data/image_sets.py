"""A data set from image files."""

import logging

import numpy as np

from cbam_cli.data.copies import copy_sets
from cbam_cli.data.dataset import Dataset, PixelRange, Split
from cbam_cli.data.files import DataFiles
from cbam_cli.data.image_reader import ImageReader
from cbam_cli.data.scales import SIXTEEN_BITS, Spread, range_to_record, ranges_for
from cbam_cli.data.source import Source
from cbam_cli.data.split_names import SPLIT_ORDER
from cbam_cli.errors import InputError
from cbam_cli.events import Listener
from cbam_cli.system.logs import silenced
from cbam_cli.text.words import encodable, plural, screenful


def read_image_set(source: Source, files: DataFiles, listener: Listener, is_audit: bool) -> Dataset:
    """An audit goes on past unreadable files, and leaves them out."""
    roles = sorted(files.by_role, key=lambda role: SPLIT_ORDER.index(role[0]))
    known = {name for split, name in roles if split == roles[0][0]}
    if unknown := [role for role in roles if role[1] not in known]:
        raise InputError(f"{source.path}: the {unknown[0][0]} class {unknown[0][1]} has no training images")
    classes = sorted(known, key=lambda name: (name.zfill(20) if name.isdecimal() else name, name))
    indices = {name: index for index, name in enumerate(classes)}
    entries = [
        (split, indices[label], name) for split, label in roles for name in files.by_role[split, label]
    ]
    splits, labels, names = (list(each) for each in zip(*entries, strict=True))

    reader = ImageReader(source, files, names, listener)
    with silenced(logging.getLogger("tifffile")):
        reader.read(range(len(names)), {})
        findings = reader.findings
        if findings.unreadable and not (is_audit and reader.digests):
            count = plural(len(findings.unreadable), "file")
            raise InputError(
                f"{source.path}: {count} cannot be read:{screenful([*findings.unreadable.values()])}"
            )
        pixel_range = _read_deep_images(reader, splits)
    if reader.paged:
        more = f" and {plural(len(reader.paged) - 1, 'other file')}" if len(reader.paged) > 1 else ""
        findings.remarks.append(f"of the several pages in {reader.paged[0]}{more}, only the first is read")

    assert reader.images is not None and reader.fingerprints is not None
    everything, prints = Split(reader.images, np.array(labels, np.int64)), reader.fingerprints
    rows = np.array([row for row, name in enumerate(names) if name not in findings.unreadable], np.int64)
    if findings.unreadable:
        everything, prints, names = everything.take(rows), prints[rows], [names[row] for row in rows]
    split_of_row = np.array(splits)[rows]
    return Dataset(
        classes=[*map(encodable, classes)],
        everything=everything,
        given={split: np.flatnonzero(split_of_row == split) for split in dict.fromkeys(splits)},
        digest=files.digest_from(lambda name: reader.digests.get(name, b"")),
        names=names,
        groups=[files.groups[name] for name in names] if files.groups else None,
        copies=copy_sets(prints),
        pixel_range=pixel_range,
        findings=findings,
    )


def _read_deep_images(reader: ImageReader, splits: list[str]) -> PixelRange | None:
    """Those beyond 8 bits are read again, now that the training images' range is known."""
    has_ordinary = reader.images is not None and reader.images.any()
    if reader.masks and (has_ordinary or len(reader.masks) < len(reader.spreads)):  # then they are just dark
        reader.read(sorted(reader.masks), dict.fromkeys(reader.masks, (0, 255)))
        reader.spreads = {row: each for row, each in reader.spreads.items() if row not in reader.masks}
    if not reader.spreads:
        return None
    by_split: dict[str, list[Spread]] = {}
    for row, spread in reader.spreads.items():
        by_split.setdefault(splits[row], []).append(spread)
    spreads, source = {split: Spread.over(each) for split, each in by_split.items()}, reader.source
    if source.deep_range:
        ranges = dict.fromkeys(spreads, (0.0, 255.0) if reader.masks else source.deep_range)
    elif not has_ordinary:
        ranges = ranges_for(source.path, spreads, source.deep_range)
    else:
        overall = Spread.over(spreads.values())
        is_sixteen_bits = overall.is_whole and overall.ends[0] >= 0 and 2**14 <= overall.ends[-1] < 2**16
        if not (shared := overall.usual_range or (SIXTEEN_BITS if is_sixteen_bits else None)):
            raise InputError(
                f"{source.path}: some images have 8 bits, but others, such as "
                f"{reader.names[min(reader.spreads)]}, run {overall}. Save them all alike"
            )
        ranges = dict.fromkeys(spreads, shared)
    if set(ranges.values()) != {SIXTEEN_BITS}:
        reader.findings.revisions.add("pixels")
    reader.read(list(reader.spreads), {row: ranges[splits[row]] for row in reader.spreads})
    return range_to_record(next(iter(ranges.values())), bool(reader.masks))
