"""Waiting on a condition."""

import inspect
import os
import time
from typing import Callable, TypeVar

T = TypeVar("T")
DEADLINE = 60.0
# For what must follow from an event: too short for the agent's polling to stand in for it.
AT_ONCE = 4.0


def _slowdown() -> float:
    """How many times longer than on an idle machine a piece of work takes now."""
    return max(1.0, os.getloadavg()[0] / len(os.sched_getaffinity(0)))


def wait_for(condition: Callable[[], T], what: str | Callable[[], str] = "",
             timeout: float = DEADLINE) -> T:
    """Polls until `condition()` is true, and returns its value.

    `what` goes into the failure message. A function is called only then, so it can describe
    the state that was reached. An exception from the condition ends the wait.
    The timeout is for an idle machine: under load, time counts for less.
    """
    __tracebackhide__ = True
    spent, last = 0.0, time.monotonic()
    pause = 0.005
    while not (value := condition()):
        now = time.monotonic()
        spent, last = spent + (now - last) / _slowdown(), now
        if spent > timeout:
            what = what() if callable(what) else what or inspect.getsource(condition).strip()
            raise AssertionError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value
