# APISIX with etcd and the overlay, for docker-compose.yml.
apisix:
  extra_lua_path: /opt/system-one/?.lua
  lua_module_hook: system_one.hook
  data_encryption:
    keyring: ["${{APISIX_KEYRING}}"]   # APISIX's default key is public
plugin_attr:
  system_one:
    socket: /run/system-one/runner.sock
  prometheus:
    export_addr: {ip: 0.0.0.0, port: 9091}
nginx_config:
  # Declared here, the overlay's variables can stand in the access log.
  http_server_location_configuration_snippet: |
    set $system_one_instance '';
    set $system_one_reason '';
    set $system_one_decision_id '';
    set $system_one_decision_ms '';
    set $system_one_retries '';
  http:
    access_log_format: >-
      $remote_addr [$time_local] "$request_method $uri" $status $request_time
      instance="$system_one_instance" reason=$system_one_reason decision=$system_one_decision_id
      decision_ms=$system_one_decision_ms retries=$system_one_retries
deployment:
  role: traditional
  role_traditional: {config_provider: etcd}
  admin:
    allow_admin: [0.0.0.0/0]           # the port is published on loopback only
    admin_key:
      - {name: admin, role: admin, key: "${{APISIX_ADMIN_KEY}}"}
  etcd:
    host: ["http://etcd:2379"]
