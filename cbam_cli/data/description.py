"""The line that says what was loaded, so that a misread layout is seen at once."""

from cbam_cli.config.schema import Data
from cbam_cli.data.dataset import Dataset
from cbam_cli.data.groups import groups_of
from cbam_cli.data.source import Source
from cbam_cli.data.split_names import UNSPLIT
from cbam_cli.data.splits import Partition
from cbam_cli.text.words import dimensions, listed, plural

MOST_NAMED = 12


def described(data: Data, dataset: Dataset, partition: Partition) -> str:
    source = Source.of(data)
    classes = ", ".join(dataset.classes[:MOST_NAMED]) + (", …" if len(dataset.classes) > MOST_NAMED else "")
    sizes = listed([f"{len(rows):,} {split}" for split, rows in partition.rows.items()])
    text = f"{source.title}: {len(dataset.classes):,} classes ({classes}); {sizes} images"
    text += f" of {dimensions(dataset.image_shape)}"
    if groups := groups_of(dataset, data):
        text += f", in {plural(len(set(groups)), 'group')}"
    if data.folds:
        text += f", in the first of {data.folds} folds"
    elif UNSPLIT in dataset.given:
        text += ", by a fixed 80/20 split that each run saves as split.json"
    if dataset.pixel_range:
        text += f"; pixels scaled from {dataset.pixel_range[0]:g} to {dataset.pixel_range[1]:g}"
    if partition.dropped:
        text += f"; dropped {plural(partition.dropped, 'image')} for being copies of scored ones"
    return text
