# The least that an Envoy configuration of your own needs: it matches on x-llm-route.
# The instance `code` is on port 8001; all else goes to the fallback, `general`, on port 8000.
# It fails open, so the service refuses a route with `only` rules or strict pinning behind it.
# docs/envoy.md says what to change for such a route.
static_resources:
  listeners:
    - name: llm
      address: {socket_address: {address: 127.0.0.1, port_value: 9080}}
      per_connection_buffer_limit_bytes: 67108864  # the route's max_req_body_size
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: llm
                # The service removes a client's x-llm-route, but a dead service cannot.
                early_header_mutation_extensions:
                  - name: envoy.http.early_header_mutation.header_mutation
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
                      mutations: [{remove: x-llm-route}]
                http_filters:
                  - name: envoy.filters.http.ext_proc
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                      grpc_service: {envoy_grpc: {cluster_name: ext_proc}}
                      processing_mode: {request_body_mode: BUFFERED}
                      message_timeout: 3s  # the route's system_one_opts.timeout
                      failure_mode_allow: true
                      allow_mode_override: true  # lets the service read a response's id
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  request_headers_to_remove: [authorization, x-api-key, api-key, cookie]
                  virtual_hosts:
                    - name: llm
                      domains: ["*"]
                      routes:
                        - match:
                            prefix: /
                            headers: [{name: x-llm-route, string_match: {exact: code}}]
                          route: {cluster: code, timeout: 0s}
                        - match: {prefix: /}
                          route: {cluster: general, timeout: 0s}
                          # Tells the service who answered, where that may not be its pick.
                          response_headers_to_add: [{header: {key: x-llm-route, value: general}}]
  clusters:
    - name: ext_proc
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
      load_assignment:
        cluster_name: ext_proc
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 9002}}}}]}]
    - name: code
      load_assignment:
        cluster_name: code
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8001}}}}]}]
    - name: general
      load_assignment:
        cluster_name: general
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8000}}}}]}]
