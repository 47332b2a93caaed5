"""The command line: applies, serves, explains and measures routes."""
