"""The plugin runner: the router, for the Lua overlay in APISIX."""
