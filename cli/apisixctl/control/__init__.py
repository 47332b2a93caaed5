"""The parts of the commands that manage objects on an APISIX."""
