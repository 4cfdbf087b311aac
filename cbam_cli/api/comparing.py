"""`compare`."""

import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from cbam_cli.analysis.comparison import Group, compared, labelled
from cbam_cli.analysis.question import Question
from cbam_cli.api import options
from cbam_cli.api.comparison import FILES, Comparison
from cbam_cli.config.loading import Written
from cbam_cli.config.matching import Where
from cbam_cli.config.schema import Settings
from cbam_cli.data.library import Library
from cbam_cli.errors import InputError, RunError
from cbam_cli.events import Listener, Notice
from cbam_cli.execution.plan import Plan
from cbam_cli.execution.rescoring import rescore_if_possible
from cbam_cli.execution.resolving import Resolver
from cbam_cli.report import listings
from cbam_cli.report.columns import known_columns
from cbam_cli.report.comparison_tables import sort_rows
from cbam_cli.report.display import listening
from cbam_cli.report.file_names import REPORT
from cbam_cli.report.presentation import known_format
from cbam_cli.runs.identity import fingerprint
from cbam_cli.system.files import require_writable
from cbam_cli.text.words import plural, setting_text

Inputs = options.ConfigLike | Iterable[options.ConfigLike] | None


def compare(
    *paths: Inputs,
    config: Inputs = None,
    set: options.Assignments = None,
    seeds: int | None = None,
    where: options.Assignments = None,
    baseline: str | None = None,
    margin: float = Question.margin,
    metric: str = Question.metric,
    split: str = Question.split,
    epoch: int | None = None,
    columns: str | Iterable[str] | None = None,
    sort: str | None = None,
    report: bool = False,
    dry_run: bool = False,
    jobs: int | None = None,
    cluster: options.PathLike | None = None,
    runs: options.PathLike | None = None,
    device: str = "auto",
    plugin: options.Paths = None,
    format: str = "table",
    quiet: bool = False,
    listener: Listener | None = None,
) -> Comparison | listings.Listing:
    """Trains the runs that are missing, and tests each variant against a baseline.

    A run that fails does not stop the others: it is listed in the result's `failed`.

    Args:
        paths, config: Config or study files, dicts of what they would hold, or folders of runs.
            By default, the runs folder.
        seeds: How many seeds each variant gets.
        where: Keeps only the runs with these settings. A list holds alternatives.
        baseline: The label or id of the row to test the others against.
        margin: The largest difference that counts as none, in points.
        metric, split, epoch: The score to compare, the images it is taken on, and when.
        columns: The main table's columns, such as `"score,diff,auroc,params"`.
        sort: The column to order the rows by. A leading `-` puts the largest first; scores come best first.
        report: Also write report.html, and a paper's tables, figures and methods.
        dry_run: Train nothing, and return a listing of what would train.
        jobs: How many runs train at once. By default, as many as fit.
        cluster: A Dask scheduler's address or file.
        format: What `print` gives: `"table"`, `"json"`, `"csv"`, `"markdown"` or `"latex"`.
        set, runs, device, plugin, quiet, listener: As for `train`.

    Example:
        pandas.DataFrame(cbam_cli.compare("configs/ablation.yaml", seeds=3).rows)
    """
    inputs = [options.written(each) for given in (*paths, config) for each in options.several(given)]
    root, device, format = options.runs_folder(runs), options.device(device), known_format(format)
    changes, conditions = options.changes(set), options.conditions(where)
    seeds, jobs = options.count("--seeds", seeds), options.count("--jobs", jobs)
    asked = (str(metric).lower(), str(split).lower(), options.count("--epoch", epoch), margin)
    filters = [setting_text(key, value) for key, value in conditions]
    with listening(listener, quiet) as listener:
        with closing(Resolver(root, options.plugins(plugin), listener)) as resolver:
            plan = _plan(resolver, inputs, changes, seeds, Where(conditions))
        if not plan.variants:
            raise InputError(
                f"no run matches --where {' '.join(filters)}" if filters else "no run could be read"
            )
        named = plan.baseline if baseline is None else str(baseline)
        question = Question(*asked, named, baseline_may_be_absent=bool(filters) and baseline is None)
        specs = [each.spec for each in plan.variants]
        typed = [name for each in options.several(columns) for name in str(each).split(",")]
        shown = known_columns("--columns", ["variant", *typed] if typed else [], specs)
        order = known_columns("--sort", [] if sort is None else [str(sort).removeprefix("-")], specs)
        result: Comparison | listings.Listing
        if dry_run:
            result = listings.dry_run(labelled(plan.variants, question), plan.jobs())
        else:
            folder = root / "comparisons" / _folder_name(inputs, plan, filters, question)
            require_writable(folder)
            address = None if cluster is None else str(cluster)
            failures = _train_missing(plan, question, resolver.library, address, device, jobs, listener)
            rescore_if_possible(
                (run for each in plan.variants for run in each.runs.values()), resolver.plugins, listener
            )
            groups = _scored(plan, question)
            if order:
                sort_rows(groups, order[0], descending=str(sort).startswith("-"))
            result = Comparison(groups, folder, plan.blocked + failures, shown)
            result._save()
            if report:
                repeated = {
                    "set": [setting_text(key, value) for key, value in changes.items()],
                    "where": filters,
                }
                given = {"seeds": seeds, "runs": runs, "plugin": plugin, "columns": columns, "sort": sort}
                command = _command(
                    inputs, question, repeated | {key: options.several(each) for key, each in given.items()}
                )
                result._report(command, device, resolver.plugins, listener)
            listener(
                Notice(f"saved {folder / (REPORT if report else FILES['markdown'])} and the files beside it")
            )
    result.format = format
    return result


def _plan(
    resolver: Resolver, inputs: list[Written], changes: Settings, seeds: int | None, where: Where
) -> Plan:
    folders = [each for each in inputs if isinstance(each, Path) and each.is_dir()]
    if changes and len(folders) == len(inputs):
        raise InputError("--set needs a config file. To pick among stored runs, use --where KEY=VALUE")
    plan = Plan(resolver, where)
    for each in inputs:
        if isinstance(each, Path) and each in folders:
            plan.add_folder(each)
        else:
            plan.add_study(each, changes, seeds)
    if not inputs:
        plan.add_folder(resolver.runs)
    where.require_sound_conditions()
    plan.find_outdated()
    if seeds and len(folders) == len(inputs):
        plan.complete_stored(seeds)
    return plan


def _train_missing(
    plan: Plan,
    question: Question,
    library: Library,
    cluster: str | None,
    device: str,
    size: int | None,
    listener: Listener,
) -> int:
    """Adds each outcome to the plan, and returns how many runs failed."""
    if not (jobs := plan.jobs()):
        return 0
    from cbam_cli.execution.account import Account
    from cbam_cli.execution.cluster import ClusterPool
    from cbam_cli.execution.execute import outcomes, supplies_for
    from cbam_cli.execution.pool import LocalPool, Pool

    rows = [row for group in labelled(plan.variants, question) for row in group.everyone]
    labels = {row.spec.digest: row.label for row in reversed(rows)}
    pool: Pool = LocalPool(device, size) if cluster is None else ClusterPool(cluster, device)
    failures = 0
    with closing(pool):
        supplies = supplies_for(jobs, library, listener)
        reasons = []
        for job in jobs:
            config = job.spec.config
            is_given = "validation" in supplies.datasets[job.source].given and not config.data.folds
            reasons.append(
                question.why_unanswerable(
                    config, config.train.epochs, bool(config.data.validation) or is_given
                )
            )
        if all(reasons) and all(row.why_left_out for row in rows if row.runs):
            raise InputError(f"no run could be scored: {labels[jobs[0].spec.digest]!r} {reasons[0]}")
        listener(
            Notice(
                f"{len(jobs):,} of {plural(len(jobs) + sum(len(row.runs) for row in rows), 'run')} missing"
            )
        )
        account = Account(jobs, listener, lambda job: labels[job.spec.digest])
        for job, outcome in outcomes(pool, jobs, supplies, account):
            if isinstance(outcome, RunError):
                plan.variants.add_failure(job.spec, str(outcome))
                failures += 1
            else:
                plan.variants.add_run(outcome.run)
    return failures


def _scored(plan: Plan, question: Question) -> list[Group]:
    groups = compared(plan.variants, question)
    left_out = [each for group in groups for each in group.left_out]
    if left_out and not any(group.rows for group in groups):
        row, why = left_out[0]
        raise InputError(f"no run can be scored: {row.label!r} {why}")
    return groups


def _folder_name(inputs: Sequence[Written], plan: Plan, filters: list[str], question: Question) -> str:
    """The same question of the same inputs replaces its own tables, and no others."""
    folders = [str(each.resolve()) for each in inputs if isinstance(each, Path) and each.is_dir()]
    stem = "all"
    if inputs:
        stem = inputs[0].resolve().stem if isinstance(inputs[0], Path) else "study"
    stem = re.sub(r"[^\w+-]+", "-", stem).strip("-")[:40] or "runs"
    return f"{stem}-{fingerprint([folders, plan.requested, sorted(filters), vars(question)])[:8]}"


def _command(inputs: Sequence[Written], question: Question, repeated: dict[str, list[Any]]) -> str:
    """The command that gives this report again. A config that was a dict is written out before it."""
    import yaml

    words, files = ["cbam", "compare"], []
    for number, each in enumerate(inputs, 1):
        words.append(str(each) if isinstance(each, Path) else f"study-{number}.yaml")
        if isinstance(each, dict):
            files.append(f"echo {shlex.quote(yaml.safe_dump(each, sort_keys=False))} > {words[-1]}")
    for key in ("metric", "split", "epoch", "margin", "baseline"):
        if getattr(question, key) != getattr(Question, key):
            words.append(f"--{key}={getattr(question, key)}")
    words += [f"--{option}={value}" for option, values in repeated.items() for value in values]
    return "\n".join([*files, shlex.join([*words, "--report"])])
