"""Steady load on a route while a test breaks things around it."""

import threading

from t.polling import eventually


class Load:
    def __init__(self, client, threads=4, turns=tuple, **fields):
        """`turns()` gives a request's conversation, and `fields` are added to its body."""
        self._turns, self._fields = turns, fields
        self.answers, self._errors = [], []
        self._client, self._stop = client, threading.Event()
        self._threads = [threading.Thread(target=self._run) for _ in range(threads)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _run(self):
        while not self._stop.wait(0.01):
            try:
                self.answers.append(self._client.ask(*self._turns(), **self._fields))
            except Exception as error:
                self._errors.append(error)

    @property
    def failures(self):
        return self._errors + [
            answer for answer in self.answers if answer.status != 200 or answer.broken
        ]

    def until(self, instance, times=12):
        """Wait until that many new answers in a row are this instance's."""
        start = len(self.answers)

        def in_a_row():
            assert not self.failures
            latest = self.answers[start:][-times:]
            return [answer.instance for answer in latest] == [instance] * times

        eventually(in_a_row, f"answers from {instance}", timeout=60)
