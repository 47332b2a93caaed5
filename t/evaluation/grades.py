"""Graded prompts with a known pattern."""

import random

EASY, HARD = "weather rain sunshine forecast", "integral matrix theorem proof"


def graded(count=200, seed=0, small=lambda subject, draw: subject == EASY):
    """Both answer about the weather, and only the large one can do mathematics."""
    draw, rows = random.Random(seed), []
    for number in range(count):
        subject = (EASY, HARD)[number % 2]
        words = [*draw.sample(subject.split(), 3), "".join(draw.choices("abcdefgh", k=6))]
        scores = {"large": 1, "small": int(small(subject, draw))}
        tokens = dict.fromkeys(scores, 50 if subject == EASY else 200)
        rows.append({"prompt": " ".join(words), "scores": scores, "output_tokens": tokens})
    return rows
