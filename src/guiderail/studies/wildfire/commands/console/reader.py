"""Reads orders on a thread of its own, so that a model that hangs holds nothing else up."""

import threading
import time
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import Any, NoReturn

from guiderail.errors import GuiderailError
from guiderail.studies.wildfire.guidance.orders.mediator import Helper, Understood, mediate
from guiderail.studies.wildfire.guidance.reports import Scene

PATIENCE = 45  # seconds
GLANCE = 0.05


class _Busy:
    """Stands in for a model that is still at an earlier order."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise GuiderailError("the model has not yet answered an earlier order")

    choose = fill = write = _refuse


class Reader:
    def __init__(self, helper: Helper | None) -> None:
        self._helper = helper
        self._last: Future[Understood] | None = None

    def read(self, text: str, scene: Scene, *given_up: threading.Event) -> Understood | None:
        """None once one of the events is set. A model's failure is a `GuiderailError`."""
        if not self._helper:
            return mediate(text, scene, None)
        if self._last and not self._last.done():
            return mediate(text, scene, replace(self._helper, model=_Busy()))
        self._last = future = Future[Understood]()
        threading.Thread(target=self._work, args=(future, text, scene), daemon=True).start()
        deadline = time.monotonic() + PATIENCE
        while wait([future], GLANCE).not_done:
            if any(event.is_set() for event in given_up):
                return None
            if time.monotonic() > deadline:
                raise GuiderailError(f"the model gave no answer in {PATIENCE} seconds")
        return future.result()

    def _work(self, future: Future[Understood], text: str, scene: Scene) -> None:
        try:
            future.set_result(mediate(text, scene, self._helper))
        except Exception as error:
            future.set_exception(error)
