"""The parts of `tune`: labels, the search for better settings, drafts and the new file."""
