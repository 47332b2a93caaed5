"""Ranking by embeddings: an encoder makes vectors, and a small classifier makes probabilities."""

from .hub import DEFAULT_MODEL, fetch_model
from .ranker import EmbeddingRanker

__all__ = ["DEFAULT_MODEL", "EmbeddingRanker", "fetch_model"]
