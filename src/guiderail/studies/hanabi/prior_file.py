"""A prior on disk: a row for each last move, and a logit from 0 to 1 for each action."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from guiderail.files import write_atomic
from guiderail.pickles import read_pickle
from guiderail.studies.hanabi.variants import COLOUR_LETTERS, Move, Variant
from guiderail.study import GuiderailError
from guiderail.user_table import read_user_table

FILE = "prior.csv"

Prior = Sequence[Sequence[float]]


def _column(action: Move) -> str:
    if action.kind == "colour":
        return f"color_{COLOUR_LETTERS[action.value]}"  # as the paper's authors spell it
    return f"{action.kind}_{action.value + (action.kind == 'rank')}"


def write_prior(folder: Path, variant: Variant, prior: Prior) -> None:
    lines = [",".join(["row", "last_action", "touched_mask", *map(_column, variant.actions)])]
    for row, (last, logits) in enumerate(zip(variant.last_moves, prior, strict=True)):
        action = variant.actions.index(last._replace(touched=())) if row else -1
        mask = sum(1 << slot for slot in last.touched)
        lines.append(",".join(f"{value:g}" for value in (row, action, mask, *logits)))
    write_atomic(folder / FILE, "\n".join(lines) + "\n")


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
    table = read_user_table(path, columns)
    _require_rows(path, variant, len(table.rows))
    rows = list(zip(*map(table.numbers, columns), strict=True))
    numbers = table.numbers("row") if "row" in table else range(len(rows))
    if sorted(numbers) != list(range(len(rows))):
        raise GuiderailError(f"{path}: 'row' should hold each of 0 to {len(rows) - 1} once")
    return [row for _, row in sorted(zip(numbers, rows, strict=True))]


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
