import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from cbam_cli.api.options import changes
from cbam_cli.config.loading import load_config, load_design
from cbam_cli.config.schema import schemas_by_key
from cbam_cli.errors import InputError
from tests.helpers import ROOT, job_for
from tests.strategies import DOCUMENTS, words

CLEAN = "seed: 10\nattention:\n  pooling: avg\n  spatial: true\ntrain:\n  learning_rate: 0.002\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 25))
MERGE_BOMB = "a0: &a0 {x: y}\n" + "".join(
    f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 15)
)


@pytest.fixture
def read(cbam):
    return lambda content, *sets: load_config(cbam.write("c.yaml", content), changes(sets))


def identity(config):
    return job_for(config).spec.id


@pytest.mark.parametrize(
    "content",
    [
        *[CLEAN.replace("0.002", each) for each in ("2e-3", "2.0e-3", '"0.002"', ".002")],
        CLEAN.replace("10", "010"),
        *[CLEAN.replace("avg", each) for each in ("Avg", "AVG", "Average", "average", "'avg '")],
        *[CLEAN.replace("true", each) for each in ("yes", "on", "True", '"true"')],
        *[CLEAN.encode(each) for each in ("utf-8-sig", "utf-16")],
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        f"---\n# réglages 設定\n{CLEAN}model:\ndata: ~\n...\n",
        "{seed: 10, attention: {pooling: avg, spatial: true}, train: {learning_rate: 0.002}}",
        CLEAN.replace("  pooling: avg", "  <<: &base {pooling: avg, spatial: false}"),
        "seed: 10\nattention.pooling: avg\nattention.spatial: true\ntrain.learning_rate: 0.002",
    ],
)
def test_spellings_read_as_the_clean_file(read, content):
    assert read(content) == read(CLEAN)
    assert read(content).seed == 10


@pytest.mark.parametrize("word", ["None", "null", "none", "~"])
def test_null_pooling_is_none(read, word):
    assert read(f"attention: {{pooling: {word}}}").attention.pooling == "none"
    assert read("", f"attention.pooling={word}").attention.pooling == "none"


@pytest.mark.parametrize("typed", ["20", "020", "2_0", "2e1", "20.0", "+20", "0.2E2"])
def test_every_number_is_read_by_one_rule(cbam, typed):
    keys = ["seed", "data.train_size", "data.size", "train.epochs", "model.depth", "attention.reduction"]
    settings = dict.fromkeys([*keys, "train.learning_rate", "name", "study.seeds"], typed)
    design = load_design({"model.backbone": "resnet"}, settings)
    config = design.cells[0].config
    found = [config.seed, config.data.train_size, *config.data.size, config.train.epochs, config.model.depth]
    assert {*found, config.attention.reduction, config.train.learning_rate, len(design.seeds)} == {20}
    assert config.name == typed
    assert load_design({}, {"study.seeds": f"1,{typed}"}).seeds == [1, 20]


def test_defaults_are_the_reference_model(read):
    config = read("")
    assert (config.attention.pooling, config.attention.spatial, config.model.width) == ("max", False, 16)
    assert (config.train.epochs, config.train.batch_size, config.train.learning_rate) == (10, 32, 0.001)
    assert read("name: no\nattention: {spatial: off}").name == "no"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("attention: {poolng: max}", "attention.poolng is not a setting. Did you mean attention.pooling?"),
        ("poolng: max", "Did you mean attention.pooling?"),
        ("batch: 3", "Did you mean train.batch_size?"),
        (
            "model: {pretrained: yes}",
            "model.pretrained is not a setting. The keys of model are backbone, width",
        ),
        ("zebra: 3", "zebra is not a setting. A config has name, seed, data, train"),
        ("data: {train_size: '2,000'}", "all, or a number of images"),
        ("data: {train_size: 2.5e0}", "all, or a number of images"),
        ("lr: 3", "Did you mean train.learning_rate?"),
        ("epochs: 3", "Did you mean train.epochs?"),
        ("attention: {pooling: median}", "one of none, max, avg, combination, not 'median'"),
        ("attention:\n  pooling:\n", "attention.pooling is empty"),
        ("attention: max", "attention must be one of none, se, cbam"),
        ("attention:\n  pooling:max", "with a space after the colon"),
        ("seed: 1\nname: a\nseed: 2", "seed is given twice, on lines 1 and 3"),
        ("train: {epochs: 1}\ntrain.epochs: 2", "train.epochs is given twice"),
        *[
            (f"train: {{epochs: {each}}}", "a whole number from 1 to")
            for each in ("0", "2.5", "true", "null")
        ],
        *[
            (f"train:\n  learning_rate: {each}", "a number above 0")
            for each in ("-1", ".nan", "inf", "0,001")
        ],
        ("attention: {spatial_kernel: 4}", "an odd number"),
        *[(f"seed: {each}", "from 0 to 2,147,483,645") for each in (-1, 2**31 - 2)],
        ("train:\n\tepochs: 3", "line 2, column 1: a tab"),
        ("train: [1,\nseed: 3", "line 2, column 8"),
        ("seed: !!python/object/apply:os.getcwd []", "a config is only data"),
        (b"\x89PNG\r\n\x1a\n\0\0", "binary file"),
        pytest.param("#" * 1_000_001, "limit of 1 MB", id="large"),
        pytest.param(BOMB, "aliases expand past the limit", id="aliases"),
        pytest.param(MERGE_BOMB, "aliases expand past the limit", id="merges"),
        pytest.param("[" * 5000, "limit of 32", id="deep"),
        ("a: &a [*a]", "contains it"),
        ("attention: {block: eca, pooling: max}", "not a setting of the block eca, whose keys are"),
        ("attention: {block: mine}", "--plugin"),
        ("attention: {stages: [2]}", "names stage 2, but this tiny has 1"),
        ("model: {backbone: resnet, depth: 10}", "8, 14, 20"),
        ("data: {name: mnist, path: x}", "both choose the data"),
        ("study: {seeds: 2}", "cbam compare"),
    ],
)
def test_refusals_name_the_file_and_the_mend(read, content, message):
    with pytest.raises(InputError, match=rf"c\.yaml: .*{re.escape(message)}"):
        read(content)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ("{seeds: 10001}", "limit of 10,000"),
        (
            f"{{vary: {{model.width: {list(range(1, 99))}, train.epochs: {list(range(1, 99))}}}}}",
            "limit of 10,000",
        ),
        ("{tune: {data.size: [8, 9]}}", "data.size cannot be tuned"),
        ("{tune: {train.epochs: [1, 2]}, vary: {train.epochs: [3]}}", "both tuned and set"),
        ("{tune: {train.learning_rate: [1, 0]}}", "a number above 0"),
        ("{tune: {train.rate: [1, 2]}}", "Did you mean train.learning_rate?"),
        ("{seeds: 0}", "a count from 1"),
        ("{sedes: 3}", "Did you mean study.seeds?"),
        ("{vary: {seed: [1, 2]}}", "study.seeds"),
        ("{vary: {train.epochs: []}}", "has no values"),
        ("{vary: {model.depth: [1, 2]}}", "none of this study's"),
        ("{vary: {attention.poolng: [max]}}", "Did you mean attention.pooling?"),
        (
            "{vary: {train.epochs: [1]}, variants: {a: {train.epochs: 2}}}",
            "both study.variants and study.vary",
        ),
    ],
)
def test_bad_studies(cbam, study, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_design(cbam.write("s.yaml", f"study: {study}"), {})


def test_variants_cross_with_varied_keys_and_a_new_block_starts_afresh(cbam):
    text = """
        seed: 3
        attention: {pooling: avg, reduction: 4}
        study:
          seeds: 2
          variants: {SE: {}, other: {attention.block: coordinate}}
          vary: {attention.spatial: [no, yes]}
    """
    design = load_design(cbam.write("s.yaml", text), {})
    found = [
        (each.name, each.config.attention.title, each.config.attention.reduction) for each in design.cells
    ]
    assert found == [("SE", "avg", 4), ("SE", "avg+spatial", 4), *[("other", "coordinate", 32)] * 2]
    assert design.seeds == [3, 4]


def test_a_data_path_counts_from_the_file_or_under_set_from_the_working_folder(cbam, monkeypatch):
    path = cbam.write("sub/c.yaml", "data: {path: d.npz}")
    monkeypatch.chdir(cbam.folder)
    assert load_config(path, {}).data.path == str(cbam.folder / "sub/d.npz")
    assert load_config(path, {"data.path": "d.npz"}).data.path == str(cbam.folder / "d.npz")


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.name)
def test_shipped_configs_load_and_only_the_papers_is_called_cbam(path):
    labels = [each.config.attention.label for each in load_design(path, {}).cells]
    assert labels
    papers = {"paper": 1, "paper-ablation": 1, "blocks": 1, "neutral-start": 12, "precision": 2, "leak": 2}
    assert labels.count("CBAM") == papers.get(path.stem, 0)


def test_the_docs_list_every_key():
    listed = re.findall(r"^\| `([a-z_.]+)` \|", (ROOT / "docs/config.md").read_text("utf-8"), re.MULTILINE)
    study = {f"study.{key}" for key in ("seeds", "variants", "vary", "baseline", "tune")}
    assert set(listed) == schemas_by_key().keys() | study


def respelt(value):
    if isinstance(value, dict):
        return {key: respelt(value[key]) for key in reversed(value)}
    if isinstance(value, list):
        return [*map(respelt, reversed(value))]
    spellings = {
        bool: lambda: "Yes" if value else "off",
        int: lambda: f"0{value}",
        float: lambda: f"{value:.17e}",
    }
    return spellings.get(type(value), lambda: value.upper())()


@given(document=DOCUMENTS, name=st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1))
def test_valid_configs_round_trip_and_keep_their_identity(read, document, name):
    config = read(yaml.safe_dump(document | {"name": name}))
    assert read(yaml.safe_dump(config.document(), allow_unicode=True)) == config
    assert identity(read(yaml.safe_dump(respelt(document), sort_keys=False))) == identity(config)


PIECES = [
    *schemas_by_key(),
    "study",
    "vary",
    "variants",
    "seeds",
    "baseline",
    "attention",
    "train",
    "data",
    "max",
    "eca",
]
TREES = st.recursive(
    st.none() | st.sampled_from(PIECES) | st.integers(-1, 9) | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*PIECES, None, 1]), inner, max_size=3)
    ),
    max_leaves=8,
)
SYNTAX = ": |- |\n|  |[|]|{|}|,|&a |*a|<<|? |!!int |!!map |!x |'|\"|\\U|ffffffff|%|---|\t|1|seed"
FRAGMENTS = st.sampled_from(SYNTAX.split("|"))


@given(
    content=st.binary()
    | st.lists(FRAGMENTS).map("".join)
    | TREES.map(lambda tree: yaml.dump(tree, sort_keys=False))
    | st.dictionaries(words("vary variants seeds baseline tune"), TREES).map(
        lambda tree: yaml.dump({"study": tree}, sort_keys=False)
    )
)
def test_any_bytes_give_a_design_or_our_own_error(cbam, content):
    path = cbam.write("c.yaml", content)
    try:
        assert load_design(path, {}).cells
    except InputError as error:
        assert str(error).startswith(f"{path}: ")
