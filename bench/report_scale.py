"""CPU time and peak memory of `apisixctl report` as a decision log grows to a million lines.

    python bench/report_scale.py

It exits with 1 if the million take much more memory than a fifth of them.
"""

from __future__ import annotations

import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import orjson

NAMES = [f"instance-{number}" for number in range(14)]
CONSUMERS = 1000
MOST_GROWTH = 1.2


def append_requests(log: Path, numbers: range) -> None:
    """A decision and an outcome for each, and for one in 20 a vote on any earlier request."""
    chance = random.Random(numbers.start)
    with log.open("ab") as file:
        for number in numbers:
            name = chance.choice(NAMES)
            both = {"v": 1, "time": 1.8e9 + number, "id": f"{number:024x}", "route": "chat"}
            decision = {
                "type": "decision",
                "reason": "ranked",
                "probabilities": {each: round(chance.random(), 6) for each in NAMES},
                "plan": [name],
                "ms": chance.expovariate(1 / 4),
                "consumer": f"user-{number % CONSUMERS}",
                "tier": chance.choice(["free", "paid"]),
                "rules": chance.choice([[], ["confidential"]]),
                "fallback": NAMES[0],
            }
            outcome = {
                "type": "outcome",
                "instance": name,
                "status": 200,
                "duration_ms": chance.lognormvariate(7, 1),
                "costs": {each: round(chance.random() / 100, 9) for each in NAMES},
            }
            for fields in (decision, outcome):
                file.write(orjson.dumps(both | fields | {"variant": "default"}) + b"\n")
            if number % 20 == 0:
                old = chance.randint(0, number)
                voter = {"id": f"{old:024x}", "consumer": f"user-{old % CONSUMERS}"}
                file.write(orjson.dumps(both | voter | {"type": "feedback", "good": True}) + b"\n")


def main() -> None:
    command = [str(Path(sys.executable).with_name("apisixctl")), "report", "-o", "json"]
    peaks, before = [], 0.0
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "decisions.jsonl")
        for numbers in (range(100_000), range(100_000, 500_000)):
            append_requests(log, numbers)
            lines = orjson.loads(subprocess.check_output([*command, log]))["lines"]
            used = resource.getrusage(resource.RUSAGE_CHILDREN)
            seconds, before = used.ru_utime + used.ru_stime - before, used.ru_utime + used.ru_stime
            peaks.append(used.ru_maxrss / 1024)
            size = log.stat().st_size / 2**20
            print(
                f"{lines:,} lines, {size:.0f} MB: {seconds:.1f} s of CPU, peak {peaks[-1]:.0f} MB"
            )
    if peaks[1] > MOST_GROWTH * peaks[0]:
        sys.exit("Memory grew with the log.")


if __name__ == "__main__":
    main()
