"""Ranking by embeddings: an encoder makes vectors, and a small classifier makes probabilities."""

import os

from .hub import DEFAULT_MODEL, fetch_model
from .ranker import EmbeddingRanker

__all__ = ["DEFAULT_MODEL", "EmbeddingRanker", "fetch_model"]

# ONNX Runtime reports its use to Microsoft, unless this is set before it is loaded.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
