"""A study written out: its numbers as CSV, its figures as PNG and PDF, and one page with both."""

import base64
import textwrap
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from mvp.lab.commands.console import progress_bar, say, warn
from mvp.lab.reading.sources import REPORT
from mvp.lab.reports import charts, plots, typeset
from mvp.lab.reports.finding import finding
from mvp.lab.reports.study import TABLES, Study
from mvp.lab.stats import METRIC_NAMES
from mvp.lab.storage.files import claim, write_csv, write_json, write_text
from mvp.settings import require

Tables = Mapping[str, pd.DataFrame]
FIGURES = ("curves", "values", "aggregates", "profiles", "improvement")
FILES = [
    "report.html",
    *typeset.TABLE_FILES,
    *(f"{name}.csv" for name in TABLES),
    *(f"{name}.{kind}" for name in FIGURES for kind in ("png", "pdf")),
]


def write(study: Study, out: Path, width: float = 0) -> None:
    with claim(out, REPORT, FILES) as before:
        ours = (before or {}).get("files", ())
        for name in FILES:
            foreign = name not in ours and (out / name).exists()
            require(not foreign, f"{out} holds a {name} of unknown origin; change --out")
        with progress_bar("report") as bar:
            tables = {}
            for name, table in TABLES.items():
                tables[name] = table(study)
                bar.update(0.4 / len(TABLES))
            drawings = _drawings(study, tables)
            _start(out, [name for name in FIGURES if name not in drawings])
            for name, rows in tables.items():
                write_csv(out / f"{name}.csv", rows)
            typeset.write_tables(out, _for_paper(overview(study, tables)), _caption(study))
            images = {}
            for name, draw in drawings.items():
                images[name] = _save(draw(), out / name, width)
                bar.update(0.59 / len(drawings))
            write_text(out / "report.html", render(study, tables, images))
            bar.update(1 - bar.n)
    for note in study.notes:
        warn(note)
    say(summary(study, tables))
    say(f"\nOpen {out / 'report.html'}. Its figures (PNG, PDF) and numbers (CSV) are beside it.")


def _drawings(study: Study, tables: Tables) -> dict[str, Callable[[], Figure]]:
    """Each figure that has something to show. They are drawn one at a time, to save memory."""
    return {
        name: partial(getattr(charts, name), study, tables[name])
        for name in FIGURES
        if len(tables[name])
    }


def _start(out: Path, undrawn: list[str]) -> None:
    """Say which files are this report's, and remove what is left of an earlier one."""
    stale = [f"{name}.{kind}" for name in undrawn for kind in ("png", "pdf")]
    for name in ["report.html", *stale]:
        (out / name).unlink(missing_ok=True)
    files = [name for name in FILES if name not in stale]
    write_json(out / "config.json", {"command": REPORT, "files": files})


def _save(figure: Figure, stem: Path, width: float) -> dict[str, Any]:
    png = stem.with_suffix(".png")
    plots.save(figure, png)
    figure.set_layout_engine("none")  # the layout is most of the work, and serves both files
    data = base64.b64encode(png.read_bytes()).decode()
    image = {"data": data, "width": round(96 * figure.get_figwidth())}
    typeset.save_pdf(figure, stem.with_suffix(".pdf"), width)
    return image


def render(study: Study, tables: Tables, images: Mapping[str, Any]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mvp.lab.reports", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    findings = tables["diagnosis"]
    kinds = findings.groupby(["method", "kind"], sort=False).size()
    return templates.get_template("report.html").render(
        study=study,
        finding=finding(study, tables),
        images=images,
        colours={method: plots.style(at)["color"] for method, at in study.colours.items()},
        overview=overview(study, tables),
        by_task=_wide(study, _as_text(study, tables["tasks"]), "task").sort_index(axis=1),
        settings=_wide(study, tables["settings"], "setting"),
        findings={m: own.to_dict("records") for m, own in findings.groupby("method", sort=False)},
        kinds={method: kinds[method].to_dict() for method in findings["method"].unique()},
        sources=study.runs.groupby(["method", "source"], sort=False).size().items(),
    )


def overview(study: Study, tables: Tables) -> pd.DataFrame:
    """A row of text for each method that has scores."""
    counted = study.runs[study.runs["counted"]].groupby("method", sort=False)
    metrics = _wide(study, _as_text(study, tables["aggregates"]), "metric")
    sizes = counted.agg(tasks=("task", "nunique"), runs=("seed", "size"))
    return sizes.join(metrics.rename(columns=METRIC_NAMES))


def summary(study: Study, tables: Tables) -> str:
    blocks = [textwrap.fill(finding(study, tables), 100)]
    if len(rows := overview(study, tables)):
        blocks.append(f"{_caption(study)}\n{rows.rename_axis(None).to_string()}")
    if len(kinds := tables["diagnosis"]["kind"].value_counts()):
        counts = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
        blocks.append(f"Findings of the diagnosis: {counts}.")
    return "\n\n".join(blocks)


def _for_paper(rows: pd.DataFrame) -> pd.DataFrame:
    """On one task the median is the mean, and with few seeds the IQM is too. Room is short."""
    same = [name for name in ("IQM", "median") if name in rows and rows[name].equals(rows["mean"])]
    return rows.drop(columns=same)


def _caption(study: Study) -> str:
    return f"{study.score.capitalize()}, with 95% intervals"


def _as_text(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    digits = 1 if study.runs["score"].abs().max() > 10 else 3
    words = [
        f"{value:.{digits}f} "
        + ("(one seed)" if pd.isna(low) else f"({low:.{digits}f} to {high:.{digits}f})")
        for value, low, high in rows[["value", "low", "high"]].to_numpy()
    ]
    return rows.assign(value=pd.Series(words, rows.index, dtype=object))


def _wide(study: Study, rows: pd.DataFrame, across: str) -> pd.DataFrame:
    """A row for each method, in the study's order."""
    wide = rows.pivot(index="method", columns=across, values="value")
    methods = [method for method in study.methods if method in wide.index]
    return wide.reindex(index=methods, columns=rows[across].unique()).fillna("–")
