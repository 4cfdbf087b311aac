"""CSV lists and pixel tables, as spreadsheets save them."""

import numpy as np
import pytest

from cbam_cli.errors import InputError
from tests.data.samples import X, Y, digest, load, sizes, tree

ROWS = [f"images/0_{n}.png,{'cat' if n % 2 else 'dog'},{'train' if n < 6 else 'test'}\n" for n in range(8)]
LIST = "filename,label,split\n" + "".join(ROWS)
SQUARE = X[:, :, :6]
PIXELS = "".join(
    f"{label},{','.join(map(str, image.ravel()))}\n" for label, image in zip(Y, SQUARE, strict=True)
)
HEADER = f"label,{','.join(f'pixel{n}' for n in range(36))}\n"
SAVED_FORMS = [
    lambda text: text.replace(",", ";"),
    lambda text: text.replace(",", "\t"),
    lambda text: text.replace(",", ", "),
    lambda text: f"\N{BYTE ORDER MARK}{text}",
    lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"),
    lambda text: text.replace("\n", ",,\n\n,,\n"),
    lambda text: f"Scans, spring batch\n\n{text}",
    lambda text: f"sep=;\n{text.replace(',', ';')}",
    lambda text: "".join(f'"{line}"\n'.replace(",", '","') for line in text.splitlines()),
    lambda text: text.replace("label", "Label").replace("filename", "File Name").replace("train", "TRAIN"),
]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="labels.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    tree(tmp_path, "images", count=8)
    return save


@pytest.mark.parametrize(
    "form",
    [
        *SAVED_FORMS,
        lambda text: text.replace("images/", "IMAGES\\").replace(".png", ".PNG"),
        lambda text: text.replace("images/", "").replace(".png", ""),
        lambda text: text.replace("cat", "Cat", 1),
        lambda text: "filename,label,split\n" + "".join(reversed(ROWS)),
        lambda text: text.replace("filename", "photo"),
        lambda text: f"Class,spring term\n{text}",
    ],
)
def test_a_list_is_the_same_data_however_it_is_saved(saved, form):
    clean, found = load(saved(LIST, "clean.csv")), load(path := saved(form(LIST)))
    assert (found.classes, sizes(found)) == (["cat", "dog"], {"train": 6, "test": 2})
    assert (digest(path), found.names) == (clean.digest, clean.names)


@pytest.mark.parametrize("two", ["2.0", "2.00E+00", "2.000000000000000000e+00", "\N{FULLWIDTH DIGIT TWO}"])
def test_a_number_is_one_label_however_it_is_written(saved, two):
    assert load(saved(LIST.replace("cat", two, 1).replace("cat", "2"))).classes == ["2", "dog"]


def test_columns_can_be_named_or_absent(saved):
    assert (
        digest(saved(LIST))
        == load(saved(LIST.replace("label,split", "Kind,Part")), label="kind", split="part").digest
    )
    assert sizes(load(saved("".join(row.rpartition(",")[0] + "\n" for row in ROWS)))) == {"all": 8}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LIST.replace("label", "kind"), "Set data.columns.label"),
        (LIST.replace("split", "class"), "'label' and 'class' could both be the label"),
        (LIST.replace("0_1", "9").replace("0_2", "8"), r"(?s)line 3: images/9.png is not there.*line 4"),
        (LIST.replace("cat", "", 1), "line 3 has no label"),
        *[(LIST.replace("cat", gap, 1), "line 3 has no label, only") for gap in ("NaN", "#N/A", "#DIV/0!")],
        (LIST.replace("test", "later"), "line 8: the split 'later'"),
        (LIST.replace("cat", "chât").encode("cp1252"), "not UTF-8"),
        (LIST.replace("cat", '"cat', 1), "line 3: a quotation mark is not closed"),
        (LIST.replace("cat", "cat, tabby", 1), "line 3 has more cells than the header"),
        (LIST.replace("label,split", "y,x"), "Set data.columns.label"),
        ("filename,label\n", "no rows of data"),
        (HEADER + PIXELS + "1,2\n", "line 14 has 2 cells"),
        (HEADER + PIXELS.replace(",", ",x", 1), "line 2: a pixel is not a number"),
    ],
)
def test_bad_tables(saved, text, message):
    with pytest.raises(InputError, match=message):
        load(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        *(form(HEADER + PIXELS) for form in SAVED_FORMS),
        PIXELS,
        "".join(f"{line.partition(',')[2]},{line[0]}\n" for line in PIXELS.splitlines()),
        "".join(f"{n or ''},{line}\n" for n, line in enumerate((HEADER + PIXELS).splitlines())),
        (HEADER + PIXELS.replace(",", ".0,")).replace(",", ";").replace(".", ","),
    ],
    ids=range(len(SAVED_FORMS) + 4),
)
def test_pixel_tables(saved, text):
    dataset = load(saved(text))
    np.testing.assert_array_equal(dataset.everything.images[..., 0], SQUARE)
    assert (dataset.everything.labels.tolist(), dataset.classes) == (Y.tolist(), ["0", "1", "2"])


def test_a_nearly_blank_corner_is_not_taken_for_the_label(saved):
    rows = [f"{int(n == 0)},{','.join(map(str, SQUARE[n].ravel()[1:]))},{n % 7}\n" for n in range(12)]
    assert load(saved("".join(rows))).everything.labels.tolist() == [n % 7 for n in range(12)]
