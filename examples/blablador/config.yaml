# APISIX in standalone mode: it reads route.yaml itself, and has no Admin API.
apisix:
  extra_lua_path: /opt/system-one/?.lua
  lua_module_hook: system_one.hook
  enable_admin: false
plugin_attr:
  system_one:
    socket: /run/system-one/runner.sock
deployment:
  role: data_plane
  role_data_plane: {config_provider: yaml}
