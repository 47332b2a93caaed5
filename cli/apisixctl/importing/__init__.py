"""`apisixctl import`: from another router's configuration to a `system_one` route."""
