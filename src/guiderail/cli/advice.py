"""`guiderail advice`: a workbench for prompts."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option

from guiderail.cli.experiments import ExperimentName, load_plan
from guiderail.errors import GuiderailError, suggest
from guiderail.io.text import plain

if TYPE_CHECKING:
    from guiderail.pipeline.advice import Advised
    from guiderail.study import Case

FILE = "advice.csv"
COLUMNS = (
    *("study", "task", "situation", "visits", "rule", "arm", "model", "prompts"),
    *("choice", "probability", "differs", "fidelity"),
)
MAX_FILES = 2  # that are named for a guide; of more, their folders


def advice(
    experiment: ExperimentName = None,
    study: Annotated[str | None, Option(help="Only this study.")] = None,
    top: Annotated[int, Option(min=0, help="Situations to show for each task.")] = 10,
) -> None:
    """Show each guide's fidelity, and where a model and the rule differ. Nothing is trained."""
    import pandas as pd

    from guiderail.io.tables import write_table
    from guiderail.pipeline.advice import advised, bring_up_to_date

    plan = load_plan(experiment)
    if study not in (None, *plan.studies):
        hint = suggest(study or "", plan.studies)
        raise GuiderailError(f"--study: '{plan.experiment}' runs no study '{study}'; {hint}")
    bring_up_to_date(plan, study)
    if not (guides := advised(plan, study)):
        raise GuiderailError(f"'{plan.experiment}' has no guide whose advice can be shown")
    for name in dict.fromkeys(guide.study for guide in guides):
        _show_study([guide for guide in guides if guide.study == name], top)
    rows = [row for guide in guides for row in _rows(guide)]
    write_table(plan.results / FILE, pd.DataFrame(rows, columns=COLUMNS))
    print(f"every situation is in {plan.results / FILE}")


def _rows(guide: "Advised") -> Iterator[dict[str, object]]:
    """A guide with no cases has one, for its fidelity."""
    own = guide._asdict() | {"prompts": " ".join(guide.files)}
    for case in sorted(guide.cases, key=lambda case: -case.visits):
        yield own | case._asdict() | {"differs": case.differs if case.rule else None}
    if not guide.cases:
        yield own


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.2f}"


def _files(files: Sequence[str]) -> str:
    folders = dict.fromkeys(file.rpartition("/")[0] + "/" for file in files)
    return ", ".join(folders if len(files) > MAX_FILES else files)


def _show_study(guides: list["Advised"], top: int) -> None:
    rows = [
        (
            guide.stage.rpartition("/")[2] if guide.stage.endswith(f".{guide.arm}") else guide.arm,
            _share(guide.fidelity) or "unknown",
            _share(guide.constant),
            guide.model if guide.guide == "model" else f"({guide.guide})",
            _files(guide.files) if guide.guide == "model" else "",
        )
        for guide in guides
    ]
    _print(guides[0].study, ("arm", "fidelity", "best constant", "guide", "prompt"), rows)
    tasks: dict[str, dict[tuple[str, str], dict[str, Case]]] = {}
    for guide in guides:
        for case in guide.cases:
            situations = tasks.setdefault(case.task, {})
            situations.setdefault((case.situation, case.rule), {})[guide.arm] = case
    for task, situations in tasks.items() if top else ():
        _show_task(" ".join(filter(None, [guides[0].study, task])), list(situations.values()), top)


def _show_task(title: str, situations: list[dict[str, "Case"]], top: int) -> None:
    arms = list(dict.fromkeys(arm for cases in situations for arm in cases))
    shown, which = situations, "there is no rule to compare with"
    if any(case.rule for cases in situations for case in cases.values()):
        shown = [cases for cases in situations if any(case.differs for case in cases.values())]
        which = f"a guide and the rule differ in {len(shown):,} of {len(situations):,} situations"
    rows = []
    for cases in sorted(shown, key=lambda cases: -_first(cases).visits)[:top]:
        first = _first(cases)
        choices = (_choice(cases[arm]) if arm in cases else "" for arm in arms)
        rows.append((first.visits, first.situation, first.rule, *choices))
    _print(f"{title}: {which}", ("visits", "situation", "rule", *arms), rows)


def _first(cases: dict[str, "Case"]) -> "Case":
    return next(iter(cases.values()))


def _choice(case: "Case") -> str:
    chance = "" if case.probability is None else f" ({case.probability:.0%})"
    return ("* " if case.differs else "") + case.choice + chance


def _print(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """A column that is empty is left out. A file or a pipe gets whole lines."""
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    print(plain(title))
    kept = [at for at in range(len(header)) if any(row[at] != "" for row in rows)]
    columns = (Column(Text(plain(header[at])), overflow="fold") for at in kept)
    table = Table(*columns, box=SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*(Text(plain(str(row[at]))) for at in kept))
    console = Console()
    if rows:
        (console if console.is_terminal else Console(width=10_000)).print(table)
    print()
