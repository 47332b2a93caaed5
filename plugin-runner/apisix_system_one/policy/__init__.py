"""Pure steps between a ranking and a plan. No network and no clock."""
