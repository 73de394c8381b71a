"""A prior on disk: a row for each last move, and a logit from 0 to 1 for each action."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from guiderail.envs.hanabi.variants import COLOUR_LETTERS, Move, Variant
from guiderail.errors import GuiderailError
from guiderail.io.files import write_atomic
from guiderail.io.pickles import read_pickle
from guiderail.io.user_table import read_user_table

Prior = Sequence[Sequence[float]]
PRIOR = "prior.csv"
LABELS = ("row", "last_action", "touched_mask")  # its first columns: which last move a row is for


def _column(action: Move) -> str:
    if action.kind == "colour":
        return f"color_{COLOUR_LETTERS[action.value]}"  # as the paper's authors spell it
    return f"{action.kind}_{action.value + (action.kind == 'rank')}"


def _labels(variant: Variant) -> Iterator[tuple[int, int, int]]:
    for row, last in enumerate(variant.last_moves):
        action = variant.actions.index(last._replace(touched=())) if row else -1
        yield row, action, sum(1 << slot for slot in last.touched)


def write_prior(folder: Path, variant: Variant, prior: Prior) -> None:
    lines = [",".join([*LABELS, *map(_column, variant.actions)])]
    for labels, logits in zip(_labels(variant), prior, strict=True):
        lines.append(",".join(f"{value:g}" for value in (*labels, *logits)))
    write_atomic(folder / PRIOR, "\n".join(lines) + "\n")


def read_prior(path: Path, variant: Variant) -> Prior:
    """From CSV, or from a `prior.pkl` or `llm.pkl` of the paper's authors."""
    prior = (_from_pickle if path.suffix.lower() == ".pkl" else _from_csv)(path, variant)
    for row, logits in enumerate(prior):
        if not all(isinstance(logit, int | float) and 0 <= logit <= 1 for logit in logits):
            raise GuiderailError(f"{path}: row {row} has a logit that is not from 0 to 1")
    return prior


def _require_rows(path: Path, variant: Variant, found: int) -> None:
    if found != len(variant.last_moves):
        raise GuiderailError(
            f"{path}: has {found:,} rows, but a prior for the {variant.name} game has "
            f"{len(variant.last_moves)}, one for each last move"
        )


def _from_csv(path: Path, variant: Variant) -> Prior:
    columns = [_column(action) for action in variant.actions]
    table = read_user_table(path, columns, optional=LABELS)
    _require_rows(path, variant, len(table.rows))
    rows = list(zip(*map(table.numbers, columns), strict=True))
    given = {name: table.numbers(name) for name in LABELS if name in table}
    if "row" in given and sorted(given["row"]) != list(range(len(rows))):
        raise GuiderailError(f"{path}: 'row' should hold each of 0 to {len(rows) - 1} once")
    # A sheet may have been sorted. Labels grow with the rows, so sorting by them undoes that.
    order = sorted(range(len(rows)), key=lambda at: [cells[at] for cells in given.values()])
    if list(given) in (["last_action"], ["touched_mask"]):
        order.sort()  # one of these alone cannot tell the rows apart
    for at, labels in zip(order, _labels(variant), strict=True):
        for name, label in zip(LABELS, labels, strict=True):
            if name in given and given[name][at] != label:
                found = f"'{name}' is {given[name][at]:g}, where row {labels[0]} has {label}"
                raise table.fault(at, f"{found}; each last move should have one row")
    return [rows[at] for at in order]


def _their_name(move: Move) -> str:
    if move.kind in ("play", "discard"):
        return f"({move.kind.title()} {move.value})"
    what = (
        f"color {COLOUR_LETTERS[move.value]}" if move.kind == "colour" else f"rank {move.value + 1}"
    )
    return f"(Reveal player +1 {what})"


def _their_key(last: Move) -> str:
    reveal = f" reveal {','.join(map(str, last.touched))}" if last.touched else ""
    return "[null]" if last.kind == "none" else f"<{_their_name(last)} by player 1{reveal}>"


def _from_pickle(path: Path, variant: Variant) -> Prior:
    """Each last move has a list of logits or, by action, what was asked and then its logit."""

    def logits(row: Any) -> list[Any]:
        if isinstance(row, list) and len(row) == variant.no_op + 1:
            return row[:-1]
        cells = (row[_their_name(action)] for action in variant.actions)
        return [cell[-1] if isinstance(cell, tuple) else cell for cell in cells]

    answers = read_pickle(path)
    try:
        _require_rows(path, variant, len(answers))
        return [logits(answers[_their_key(last)]) for last in variant.last_moves]
    except (TypeError, LookupError) as error:
        raise GuiderailError(
            f"{path}: is no prior for the {variant.name} game ({error!r})"
        ) from None


def load_prior(folder: Path) -> list[list[float]]:
    """As a stage wrote it. A user's file goes through `read_prior`, which checks it."""
    _, *rows = (folder / PRIOR).read_text("utf-8").splitlines()
    return [[float(logit) for logit in row.split(",")[len(LABELS) :]] for row in rows]
