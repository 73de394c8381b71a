"""The Vega-Lite template with which `dvc plots` draws a study's summary.csv."""

TEMPLATE = "arms.vl.json"

_ARM = {"field": "arm", "type": "nominal", "sort": None, "title": None}
_BY_REVISION = {"y": _ARM, "yOffset": {"field": "rev"}, "color": {"field": "rev", "title": None}}
_MEAN = {"field": "mean", "type": "quantitative", "scale": {"zero": False}, "title": None}
_NUMBERS = ("mean", "low", "high")  # DVC passes each cell as a text

ARMS_BY_REVISION = {
    "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
    "title": {"text": "<DVC_METRIC_TITLE>", "subtitle": "Means over seeds, with 95% intervals"},
    "data": {"values": "<DVC_METRIC_DATA>"},
    "transform": [
        *({"calculate": f"toNumber(datum.{name})", "as": name} for name in _NUMBERS),
        {"calculate": "join([datum.task, datum.backend, datum.condition], ' ')", "as": "setting"},
    ],
    "facet": {
        "row": {"field": "setting", "title": None},
        "column": {"field": "metric", "sort": None, "title": None},
    },
    "spec": {
        "width": 160,
        "layer": [
            {
                "mark": "rule",
                "encoding": _BY_REVISION | {"x": _MEAN | {"field": "low"}, "x2": {"field": "high"}},
            },
            {"mark": {"type": "point", "filled": True}, "encoding": _BY_REVISION | {"x": _MEAN}},
        ],
    },
    "resolve": {"scale": {"x": "independent"}},
}
