"""A warning, with the line, when a call into the user's code does not return."""

import logging
import sys
import threading
import time
import traceback
from functools import cache
from pathlib import Path
from types import FrameType

from guiderail.envs.adapters.user.user_code import LIBRARIES

PATIENCE_SECONDS = 10.0
CALLERS = ("guiderail.envs.adapters.user.reader", "guiderail.envs.adapters.user.user_code")
LONG = "`trainer`"  # opens the subject of a call that is meant to take long

log = logging.getLogger(__name__)


def warn_of_hangs() -> None:
    _watch(threading.get_ident())


@cache
def _watch(thread: int) -> None:
    """It looks at the thread's stack now and then, which costs a step nothing."""

    def look() -> None:
        call, looks = None, 0
        while top := sys._current_frames().get(thread):
            frames = [frame for frame, _ in traceback.walk_stack(top)]
            calls = [at for at, f in enumerate(frames) if f.f_globals.get("__name__") in CALLERS]
            before, call = call, frames[calls[0]] if calls else None
            if call and (str(call.f_locals.get("subject")).startswith(LONG) or _compiles(top)):
                call = None
            looks = looks + 1 if call and call is before else 0
            if looks.bit_count() == 1:  # each time after twice as long
                _warn(frames[: calls[0] + 1], looks * PATIENCE_SECONDS)
            del top, frames
            time.sleep(PATIENCE_SECONDS)

    threading.Thread(target=look, daemon=True).start()


def _compiles(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") == "jax._src.compiler"


def _warn(frames: list[FrameType], seconds: float) -> None:
    own = (frame for frame in frames[:-1] if not frame.f_code.co_filename.startswith(LIBRARIES))
    frame = next(own, frames[0])
    log.warning(
        "warning: a call of your code has not returned for %.0f s; it is in %s, line %d, in %s",
        *(seconds, Path(frame.f_code.co_filename).name, frame.f_lineno, frame.f_code.co_name),
    )
