"""Write the tables of docs/results.md from the recorded runs: python -m evidence.page"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from evidence import judging, paper, post, priming
from evidence.claims import UNTESTED, Claim, difference, each, mean, number, recorded, show
from evidence.plan import COMMANDS, ROOT, home, is_recorded
from full.envs.tasks import possible_returns
from full.experiments import named
from full.experiments.comparisons import effective_lr
from full.runs.folders import RECORDED_RUNS
from mvp.lab.storage.files import read_json

PAGE = ROOT / "docs" / "results.md"
PAGES = PAGE, RECORDED_RUNS / "README.md"
BLOCK = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
HAVE_OWN_TABLES = {"ladder", "switch", priming.NAME}
Row = Sequence[str]


def claims(source: Iterable[Claim]) -> Iterator[Row]:
    yield "Claim", "Command", "Our figure", "Verdict"
    for claim in source:
        figure, verdict = claim.found()
        command = f"`{claim.command}`" if claim.command else "None"
        yield claim.words, command, figure, verdict if verdict == UNTESTED else f"**{verdict}**"


def control_runs() -> Iterator[Row]:
    yield "Name", "Method", "Steps", "Return of each seed", "Mean", "Last Q of each seed"
    for name in sorted({folder.name for folder in RECORDED_RUNS.glob("*/")} - HAVE_OWN_TABLES):
        for method in sorted(set(recorded(name).runs["method"])):
            last, q = paper.at_end(name, method), paper.at_end(name, method, "train")["q_mean"]
            steps, returns = f"{last['env_step'].min():,}", last["return"]
            possible = possible_returns((task, 0) for task in last["task"])
            yield (
                f"`{name}`",
                method,
                steps,
                each(returns),
                show(mean(returns).within(possible)),
                each(q),
            )


def lake_controls() -> Iterator[Row]:
    yield "At ratio 16", "Score", "Seeds"
    if is_recorded("lake-controls"):
        for method, runs in recorded("lake-controls").scores.groupby("method", sort=False):
            yield str(method), show(mean(runs["score"]).within((0, 1)), 3), str(len(runs))


def switch() -> Iterator[Row]:
    """As on the lake, a run's score is its mean over its whole life."""
    yield "Ratio", "Resets", "Whole run", "Before the switch", "After it", "Gain from resets"
    if not is_recorded("switch"):
        return
    results, plain = recorded("switch"), dict[float, Any]()
    settings = results.runs.groupby("method")["settings"].first()
    for method in sorted(settings.index, key=lambda name: _ratio_and_interval(settings[name])):
        (ratio, every), rows = _ratio_and_interval(settings[method]), results.eval
        own = rows[rows["method"] == method]
        later = own["env_step"] > settings[method]["switch_at"]
        scores = [part.groupby("seed")["return"].mean() for part in (own, own[~later], own[later])]
        plain.setdefault(ratio, scores[0])
        gain = show(difference(scores[0], plain[ratio])) if every else ""
        means = (show(mean(one).within((0, 1000))) for one in scores)
        yield f"{ratio:g}", f"Every {every:,} steps" if every else "None", *means, gain


def ladder() -> Iterator[Row]:
    yield "Method", "Return", "Mean Q", "Q's error", "Effective learning rate, first and last"
    for arm in named.ladder("reduced"):
        rows = recorded("ladder").train.query("method == @arm.label and updates > 0")
        later = rows[rows["env_step"] > arm.config.steps / 2]
        rate = effective_lr(rows, arm.config)
        yield (
            arm.label,
            each(paper.at_end("ladder", arm.label)["return"]),
            *(number(later[column].mean()) for column in ("q_mean", "q_error")),
            f"{number(rate.iloc[0])} and {number(rate.iloc[-1])}",
        )


def _ratio_and_interval(settings: dict[str, Any]) -> tuple[float, int]:
    return settings["replay_ratio"], settings["reset_every_steps"]


def recordings() -> Iterator[Row]:
    yield "Name", "Command", "Commit"
    for name, command in COMMANDS.items():
        about = {"command": f"python -m {command}", "commit": "not yet recorded"}
        if is_recorded(name):
            about = read_json(home(name) / "recording.json")
        yield f"`{name}`", f"`{about['command'].removeprefix('python -m ')}`", about["commit"]


TABLES: dict[str, Callable[[], Iterable[Row]]] = {
    "post": partial(claims, post.CLAIMS),
    "paper": partial(claims, paper.CLAIMS),
    "priming": partial(claims, priming.CLAIMS),
    "control-runs": control_runs,
    "lake-controls": lake_controls,
    "ladder": ladder,
    "switch": switch,
    "diagnosis": judging.table,
    "recordings": recordings,
}


def markdown(rows: Iterable[Row]) -> str:
    header, *body = rows
    lines = [header, ["---"] * len(header), *body]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def refreshed(page: str) -> str:
    return BLOCK.sub(lambda block: block[1] + markdown(TABLES[block[2]]()) + block[3], page)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
