import gc
import os
import signal
import time

import pytest

from guiderail import GuiderailError
from guiderail.api import processes


@pytest.fixture
def child():
    child = processes.Child(lambda number: number + 1)
    yield child
    processes.stop([child])


def test_a_bug_keeps_its_class_and_its_traceback(child):
    assert child.call(processes.ask_parent, 1) == 2
    with pytest.raises(ZeroDivisionError) as caught:
        child.call(lambda: 1 / 0)
    assert "in <lambda>" in caught.value.__notes__[0]


def test_a_stop_that_lands_in_the_garbage_collector_still_stops_it(child, capfd):
    def work():
        def in_collector(*_):
            gc.callbacks.clear()
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(30)

        gc.callbacks.append(in_collector)
        gc.collect()
        time.sleep(30)

    with pytest.raises(GuiderailError, match="a worker process died"):
        child.call(work)
    assert "Terminated" not in capfd.readouterr().err
