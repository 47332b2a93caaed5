"""`make bench`: what routing costs, as ratios within one run."""
