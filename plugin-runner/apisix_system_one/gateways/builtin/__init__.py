"""The built-in gateway: a small HTTP front for the router, in the same process."""
