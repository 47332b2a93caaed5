"""Waiting for a condition, so that no test sleeps and hopes."""

import time


def eventually(condition, what="the condition", *, timeout=20.0, interval=0.02):
    """Return the first true value of `condition()`, or fail saying `what` never came."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}")
        time.sleep(interval)
    return value
