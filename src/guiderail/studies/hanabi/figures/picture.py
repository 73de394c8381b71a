"""The action matrix of one pair of players, outside any experiment."""

from pathlib import Path

import pandas as pd

from guiderail.report import style
from guiderail.studies.hanabi.figures.plots import KEY, OF_ALL, OF_ROW, draw_matrix


def draw_pair(path: Path, of_row: pd.DataFrame, of_all: pd.DataFrame, about: str) -> None:
    with style.drawing_to(path, (8, 3.6), f"{about} {KEY}") as figure:
        for at, (shares, meaning) in enumerate([(of_row, OF_ROW), (of_all, OF_ALL)], 1):
            ax = figure.add_subplot(1, 2, at, title=f"Share {meaning}")
            cells = shares.melt(value_name="share", ignore_index=False).reset_index()
            figure.colorbar(draw_matrix(ax, cells, cells["share"].max()), shrink=0.7)
            ax.set(xlabel="partner's reply", ylabel="move")
