"""Finds the splits and classes in a tree of images, as archives really unpack."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from cbam_cli.data.split_names import SPLIT_NAMES, completed, names_unlabelled, split_of
from cbam_cli.errors import InputError
from cbam_cli.text.words import listed, plural

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
# Skipping these as stray files would silently drop part of the data.
UNREADABLE_SUFFIXES = {".heic", ".heif", ".avif", ".dcm"}
LIST_HINT = "A CSV of file names and labels can describe any layout; give it as data.path"
ByRole = dict[tuple[str, str], list[str]]  # file names from the root, by split and class


@dataclass
class Folder:
    """Only what leads to images."""

    path: str  # from the root, with a closing slash
    images: list[str] = field(default_factory=list)  # its own, from the root
    folders: dict[str, Folder] = field(default_factory=dict)

    def all_images(self) -> list[str]:
        found = [*self.images, *(image for each in self.folders.values() for image in each.all_images())]
        return sorted(found, key=lambda name: name.split("/")) if self.folders else found


def visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        shown = [each for each in entries if not each.name.startswith(".") and each.name != "__MACOSX"]
    return sorted(shown, key=lambda entry: entry.name)


def image_tree(root: Path, path: str = "") -> Folder:
    folder = Folder(path)
    for entry in visible_entries(root / path):
        suffix = os.path.splitext(entry.name)[1].lower()
        if entry.is_dir() and _is_our_output(entry):
            continue
        if entry.is_dir():
            inner = image_tree(root, f"{path}{entry.name}/")
            if inner.images or inner.folders:
                folder.folders[entry.name] = inner
        elif suffix in IMAGE_SUFFIXES or suffix in UNREADABLE_SUFFIXES:
            folder.images.append(path + entry.name)
    return folder


def _is_our_output(folder: os.DirEntry[str]) -> bool:
    """The runs folder may lie among the data, and its figures are no class."""
    if not re.search(r"-[0-9a-f]{8}$", folder.name):
        return False
    return any(re.fullmatch(r"check\.json|table\.json|seed-\d+", name) for name in os.listdir(folder))


def arranged(root: Path, remarks: list[str]) -> ByRole:
    """Adds to `remarks` whatever was left out, or taken for something else."""
    top = _unwrapped(image_tree(root), remarks)
    splits = _splits_above_classes(root, top, remarks) or _splits_below_classes(top, remarks)
    splits = splits or _classes_alone(root, top, remarks)
    examples = {split: next(iter(classes.values())).path.split("/") for split, classes in splits.items()}
    given = {
        split: next((f"{each}/" for each in path if split_of(each) == split), "")
        for split, path in examples.items()
    }
    parts = completed(given, remarks)
    by_role: ByRole = {}
    for split, classes in splits.items():
        _refuse_false_classes(root, classes)
        by_role |= {(parts[split], name): folder.all_images() for name, folder in classes.items()}
    return dict(sorted(by_role.items()))


def _unwrapped(folder: Folder, remarks: list[str]) -> Folder:
    """An archive adds a folder around its content, and unpacking often another."""
    while len(folder.folders) == 1 and (inner := next(iter(folder.folders.values()))).folders:
        _leave_out_own_images(folder, remarks)
        folder = inner
    return folder


def _splits_above_classes(root: Path, top: Folder, remarks: list[str]) -> dict[str, dict[str, Folder]]:
    """train/<class>/ and its like."""
    if not (train := _split_folder(root, top, "train")):
        return {}
    # Beside nothing but folders of pictures, `train` may be a vehicle.
    others = [name for name, each in top.folders.items() if each is not train and not names_unlabelled(name)]
    if others and not any(map(split_of, others)) and train.images:
        return {}
    used, train = [train], _unwrapped(train, remarks)
    splits = {"train": _class_folders(root, train)}
    for split in ("validation", "test"):
        if folder := _split_folder(root, top, split):
            used.append(folder)
            while len(folder.folders) == 1 and not folder.folders.keys() & train.folders.keys():
                folder = next(iter(folder.folders.values()))
            if folder.folders:
                splits[split] = _class_folders(root, folder)
            else:
                remarks.append(_left_out(folder))
    for name, folder in top.folders.items():
        if not any(folder is each for each in used):
            if len(splits) == 1 and not (split_of(name) or names_unlabelled(name)):
                raise InputError(
                    f"{root}: {folder.path} stands beside {used[0].path}, and may be a test set or a class. "
                    "Name it test/, or give the training folder itself as data.path"
                )
            remarks.append(_left_out(folder))
    _leave_out_own_images(top, remarks)
    return splits


def _split_folder(root: Path, top: Folder, split: str) -> Folder | None:
    named = {name: each for name, each in top.folders.items() if each.folders and split_of(name) == split}
    exact = [name for name in named if name.lower() in SPLIT_NAMES] or list(named)
    if len(exact) > 1:
        raise InputError(f"{root}: {exact[0]}/ and {exact[1]}/ could both be the {split} set. Keep one")
    return named[exact[0]] if exact else None


def _class_folders(root: Path, split: Folder) -> dict[str, Folder]:
    if split.images:
        raise InputError(f"{root / split.images[0]}: is in no class's folder, so it has no label")
    return split.folders


def _splits_below_classes(top: Folder, remarks: list[str]) -> dict[str, dict[str, Folder]]:
    """<class>/train/ and <class>/test/."""
    splits: dict[str, dict[str, Folder]] = {}
    for name, folder in top.folders.items():
        parts = {split_of(each): inner for each, inner in folder.folders.items()}
        if folder.images or "train" not in parts or len(parts) < len(folder.folders):
            return {}
        for split, inner in parts.items():
            if split is None or inner.folders:
                return {}
            splits.setdefault(split, {})[name] = inner
    _leave_out_own_images(top, remarks)
    return splits


def _classes_alone(root: Path, top: Folder, remarks: list[str]) -> dict[str, dict[str, Folder]]:
    """<class>/, perhaps beside a test folder."""
    above_classes = {
        name for name, each in top.folders.items() if each.folders.keys() & top.folders.keys() - {name}
    }
    if unnamed := sorted(name for name in above_classes if not split_of(name)):
        raise InputError(
            f"{root}: {top.folders[unnamed[0]].path} holds folders named like the classes beside it, "
            "so it is no class. If it is the test set, name it test/"
        )
    classes = {
        name: each
        for name, each in top.folders.items()
        if not names_unlabelled(name) and name not in above_classes
    }
    named_splits = {split_of(name) for name in classes}
    if (len(named_splits) > 1 and None not in named_splits) or (
        len(classes) < 2 and len(top.folders) > len(classes)
    ):
        raise InputError(
            f"{root}: {listed([each.path for each in top.folders.values()])} hold no folders of classes, "
            f"so their images have no labels. {LIST_HINT}"
        )
    splits = {"train": classes} if classes else {}
    for name in sorted(top.folders.keys() - classes.keys()):
        folder, split = top.folders[name], split_of(name)
        if split and split not in splits and folder.folders.keys() & classes.keys():
            splits[split] = _class_folders(root, folder)
        else:
            remarks.append(_left_out(folder))
    _leave_out_own_images(top, remarks)
    return splits


def _refuse_false_classes(root: Path, classes: dict[str, Folder]) -> None:
    """Folders that hold the same subfolders are splits or sites, whose subfolders may be the classes."""
    holders = Counter(inner.casefold() for folder in classes.values() for inner in folder.folders)
    for folder in classes.values():
        shared = [inner for inner in folder.folders if holders[inner.casefold()] > 1]
        if len(shared) >= max(2, len(folder.folders) / 2):
            raise InputError(
                f"{root}: {folder.path} holds the same subfolders as the folders beside it "
                f"({', '.join(shared[:4])}), so those are not taken for classes. "
                f"If they are splits, name them train/ and test/. {LIST_HINT}"
            )


def _leave_out_own_images(folder: Folder, remarks: list[str]) -> None:
    if folder.images:
        which = f"{plural(len(folder.images), 'image')}, such as {folder.images[0]}"
        remarks.append(f"left out for being in no class's folder: {which}")


def _left_out(folder: Folder) -> str:
    why = "it is no split" if folder.folders else "its images have no labels"
    return f"left out {folder.path} ({plural(len(folder.all_images()), 'image')}), as {why}"
