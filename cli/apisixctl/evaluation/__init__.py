"""The parts of `explain` and `eval`: a router without a gateway, cases, scores and reports."""
