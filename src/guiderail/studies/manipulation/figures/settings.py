"""The settings of the study's figures."""

from guiderail.study import FigureSettings


class Drawing(FigureSettings):
    plan_rows: dict[str, str]  # for each guided arm, its plan-only arm
