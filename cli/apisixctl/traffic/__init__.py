"""The parts of `report`: reading a decision log, summing it up and showing the sums."""
