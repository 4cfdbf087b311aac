"""How many copies a data set has, and where. A run stores this for its reports."""

from typing import TYPE_CHECKING

from pydantic import BaseModel

if TYPE_CHECKING:
    from cbam_cli.data.dataset import Integers


class CopyCounts(BaseModel, frozen=True, defer_build=True):
    in_training: dict[str, int]  # the images of each scored split that have a copy there
    repeats: dict[str, int]  # the images of each split that repeat another of it
    conflicts: int  # the sets of copies with different labels
    distinct: int  # the images, counting each set of copies once

    @classmethod
    def of(cls, sets: Integers, labels: Integers, rows: dict[str, Integers]) -> CopyCounts:
        import numpy as np

        scored = [split for split in ("test", "validation") if split in rows]
        return cls(
            in_training={
                split: int(np.isin(sets[rows[split]], sets[rows["train"]]).sum()) for split in scored
            },
            repeats={split: len(each) - len(np.unique(sets[each])) for split, each in rows.items()},
            conflicts=len(np.unique(sets[labels != labels[sets]])),
            distinct=len(np.unique(sets)),
        )
