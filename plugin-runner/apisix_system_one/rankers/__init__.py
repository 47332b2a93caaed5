"""Rankers turn a text into a probability for each option."""
