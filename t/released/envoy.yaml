admin:
  address:
    socket_address:
      address: 127.0.0.1
      port_value: 9901
bootstrap_extensions:
- name: envoy.bootstrap.internal_listener
  typed_config:
    '@type': type.googleapis.com/envoy.extensions.bootstrap.internal_listener.v3.InternalListener
overload_manager:
  resource_monitors:
  - name: envoy.resource_monitors.global_downstream_max_connections
    typed_config:
      '@type': type.googleapis.com/envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig
      max_active_downstream_connections: 50000
static_resources:
  listeners:
  - name: system_one
    address:
      socket_address:
        address: 127.0.0.1
        port_value: 9080
    enable_reuse_port: false
    per_connection_buffer_limit_bytes: 67108864
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: system_one
          generate_request_id: false
          early_header_mutation_extensions:
          - name: envoy.http.early_header_mutation.header_mutation
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
              mutations:
              - remove: x-llm-route
              - remove: x-llm-protocol
          request_headers_timeout: 60s
          stream_idle_timeout: 220s
          local_reply_config:
            mappers:
            - filter:
                status_code_filter:
                  comparison:
                    op: EQ
                    value:
                      default_value: 413
                      runtime_key: system_one.status_413
              status_code: 413
              body:
                inline_string: '{"error": {"message": "The request body is over max_req_body_size, 67108864 bytes.", "type": "invalid_request_error", "param": null, "code": "request_too_large"}}'
              body_format_override:
                text_format_source:
                  inline_string: '%LOCAL_REPLY_BODY%'
                content_type: application/json
          route_config:
            virtual_hosts:
            - name: system_one
              domains:
              - '*'
              routes:
              - match:
                  prefix: /
                route:
                  cluster: attempt
                  timeout: 0s
                  retry_policy:
                    retry_on: retriable-headers
                    retriable_headers:
                    - name: x-llm-retry
                      present_match: true
                    num_retries: 2
                    retry_back_off:
                      base_interval: 0.001s
                      max_interval: 0.001s
          http_filters:
          - name: system_one.admit
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
              default_source_code:
                inline_string: |
                  local function filter(...)
                  -- The first filter that a client meets. It answers what needs no router, tells the service the
                  -- endpoint and the tier, and lets only known headers go further.
                  -- luacheck: globals envoy_on_request

                  local settings, messages = ...


                  local function refusal(headers, endpoint)
                      if not endpoint then
                          return settings.not_found
                      end
                      if headers:get(":method") ~= endpoint.method then
                          return endpoint.wrong_method
                      end
                      -- A browser sends any site's form to localhost unasked. For JSON it asks first.
                      local content_type = (headers:get("content-type") or ""):lower():match("^[^; ]*")
                      if endpoint.method == "POST" and headers:get("origin")
                         and content_type ~= "application/json" then
                          return settings.not_json
                      end
                      if (headers:get("content-encoding") or "identity"):lower() ~= "identity" then
                          return settings.compressed
                      end
                      if tonumber(headers:get("content-length") or 0) > settings.max_body_bytes then
                          return settings.too_large
                      end
                  end


                  function envoy_on_request(handle)
                      local headers = handle:headers()
                      local endpoint = settings.endpoints[(headers:get(":path") or ""):match("^[^?]*")]
                      local refused = refusal(headers, endpoint)
                      if refused then
                          return messages.respond(handle, refused)
                      end

                      local tier = settings.tier_header and headers:get(settings.tier_header)
                      if not settings.models[tier] then
                          tier = settings.default_tier
                      end
                      if endpoint.method == "GET" then
                          return messages.respond(handle, settings.models[tier])
                      end

                      local metadata = handle:streamInfo():dynamicMetadata()
                      metadata:set(settings.namespace, "endpoint", endpoint.name)
                      metadata:set(settings.namespace, "tier", tier)
                      messages.keep_only(headers, settings.forwarded)
                  end
                  end

                  filter({
                    ['namespace'] = 'system_one',
                    ['endpoints'] = {
                      ['/v1/chat/completions'] = {
                        ['name'] = 'openai-chat',
                        ['method'] = 'POST',
                        ['wrong_method'] = {
                          ['status'] = '405',
                          ['body'] = '{"error":{"message":"This path takes POST.","type":"invalid_request_error","param":null,"code":"method_not_allowed"}}',
                          ['allow'] = 'POST',
                        },
                      },
                      ['/v1/responses'] = {
                        ['name'] = 'openai-responses',
                        ['method'] = 'POST',
                        ['wrong_method'] = {
                          ['status'] = '405',
                          ['body'] = '{"error":{"message":"This path takes POST.","type":"invalid_request_error","param":null,"code":"method_not_allowed"}}',
                          ['allow'] = 'POST',
                        },
                      },
                      ['/v1/models'] = {
                        ['name'] = 'models',
                        ['method'] = 'GET',
                        ['wrong_method'] = {
                          ['status'] = '405',
                          ['body'] = '{"error":{"message":"This path takes GET.","type":"invalid_request_error","param":null,"code":"method_not_allowed"}}',
                          ['allow'] = 'GET',
                        },
                      },
                    },
                    ['not_found'] = {
                      ['status'] = '404',
                      ['body'] = '{"error":{"message":"No such path. This route serves /v1/chat/completions, /v1/responses, /v1/models.","type":"invalid_request_error","param":null,"code":"not_found"}}',
                    },
                    ['not_json'] = {
                      ['status'] = '415',
                      ['body'] = '{"error":{"message":"Send Content-Type: application/json.","type":"invalid_request_error","param":null,"code":"unsupported_media_type"}}',
                    },
                    ['compressed'] = {
                      ['status'] = '415',
                      ['body'] = '{"error":{"message":"Send the body without Content-Encoding: this gateway does not decompress.","type":"invalid_request_error","param":null,"code":"unsupported_media_type"}}',
                    },
                    ['too_large'] = {
                      ['status'] = '413',
                      ['body'] = '{"error":{"message":"The request body is over max_req_body_size, 67108864 bytes.","type":"invalid_request_error","param":null,"code":"request_too_large"}}',
                    },
                    ['max_body_bytes'] = 67108864,
                    ['tier_header'] = nil,
                    ['default_tier'] = '',
                    ['models'] = {
                      [''] = {
                        ['status'] = '200',
                        ['body'] = '{"object":"list","data":[{"id":"auto","object":"model","created":0,"owned_by":"system_one"}]}',
                      },
                    },
                    ['forwarded'] = {
                      ['accept'] = true,
                      ['user-agent'] = true,
                      ['anthropic-version'] = true,
                      ['anthropic-beta'] = true,
                      ['openai-beta'] = true,
                      ['x-request-id'] = true,
                      ['traceparent'] = true,
                      ['tracestate'] = true,
                      ['x-forwarded-proto'] = true,
                    },
                  }, (function()
                  -- What every filter does to HTTP messages.

                  local _M = {}


                  function _M.respond(handle, reply)
                      handle:respond({
                          [":status"] = reply.status,
                          ["content-type"] = "application/json",
                          ["allow"] = reply.allow,
                      }, reply.body)
                  end


                  -- Pseudo-headers stay.
                  function _M.keep_only(headers, kept)
                      local others = {}
                      for name in pairs(headers) do
                          if not kept[name] and name:sub(1, 1) ~= ":" then
                              others[#others + 1] = name
                          end
                      end
                      for _, name in ipairs(others) do
                          headers:remove(name)
                      end
                  end


                  return _M
                  end)())
          - name: envoy.filters.http.ext_proc
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
              grpc_service:
                envoy_grpc:
                  cluster_name: ext_proc
              failure_mode_allow: true
              message_timeout: 20s
              processing_mode:
                request_header_mode: SKIP
                request_body_mode: BUFFERED
                response_header_mode: SEND
                response_body_mode: NONE
              allow_mode_override: true
              metadata_options:
                forwarding_namespaces:
                  untyped:
                  - system_one
                receiving_namespaces:
                  untyped:
                  - system_one
          - name: system_one.plan
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
              default_source_code:
                inline_string: |
                  local function filter(...)
                  -- After the service has had its turn: takes its plan, or else the offline one, and puts the
                  -- instances that are up in the order of their attempts.
                  -- luacheck: globals envoy_on_request

                  local settings, messages, walk = ...

                  local HEALTH_CACHE_MS = 250
                  local HEALTH_CALL_MS = 1000

                  local health = {}  -- by instance; each worker thread has its own


                  local function is_up(handle, name)
                      local path = settings.health_paths[name]
                      if not path then
                          return true
                      end
                      local now, known = handle:timestamp(), health[name]
                      if not known or math.abs(now - known.at) > HEALTH_CACHE_MS then
                          -- Lua cannot see a cluster's health, but a health_check filter can. This stays in Envoy.
                          local answer = handle:httpCall(settings.health_cluster, {
                              [":method"] = "GET", [":path"] = path, [":authority"] = settings.health_cluster,
                          }, "", HEALTH_CALL_MS)
                          known = {at = now, up = answer[":status"] == "200"}
                          health[name] = known
                      end
                      return known.up
                  end


                  -- The service may have read another version of the route. It never widens what this one allows.
                  local function narrowed(handle, plan, allowed)
                      local function known(names)
                          local kept = {}
                          for _, name in ipairs(names or {}) do
                              if allowed[name] then
                                  kept[#kept + 1] = name
                              else
                                  handle:logWarn("the service plans " .. name .. ", which this bootstrap does not "
                                                 .. "allow here; render it again from the service's route file")
                              end
                          end
                          return kept
                      end
                      local instances, reserves = known(plan.instances), known(plan.reserves)
                      if #instances + #reserves > 0 then
                          return {instances = instances, reserves = reserves, spill = plan.spill}
                      end
                  end


                  function envoy_on_request(handle)
                      local body = handle:body()  -- ext_proc holds the body back until it has a plan or gives up
                      local size = body and body:length() or 0
                      if size == 0 or size > settings.max_body_bytes then
                          return messages.respond(handle, size == 0 and settings.empty or settings.too_large)
                      end

                      local state = handle:streamInfo():dynamicMetadata():get(settings.namespace)
                      local offline = settings.offline[state.tier][state.endpoint]
                      local plan = state.plan and narrowed(handle, state.plan, offline.allowed)
                      if not plan and offline.refusal then
                          return messages.respond(handle, offline.refusal)
                      end
                      local order = walk.order(plan or offline, function(name) return is_up(handle, name) end)

                      local metadata = handle:streamInfo():dynamicMetadata()
                      metadata:set(settings.namespace, "order", order)
                      metadata:set(settings.namespace, "offline", not plan)
                  end
                  end

                  filter({
                    ['namespace'] = 'system_one',
                    ['empty'] = {
                      ['status'] = '400',
                      ['body'] = '{"error":{"message":"The request body is empty; send a JSON object.","type":"invalid_request_error","param":null,"code":"invalid_json"}}',
                    },
                    ['too_large'] = {
                      ['status'] = '413',
                      ['body'] = '{"error":{"message":"The request body is over max_req_body_size, 67108864 bytes.","type":"invalid_request_error","param":null,"code":"request_too_large"}}',
                    },
                    ['max_body_bytes'] = 67108864,
                    ['offline'] = {
                      [''] = {
                        ['openai-chat'] = {
                          ['instances'] = {'fb'},
                          ['reserves'] = {'a', 'b'},
                          ['spill'] = true,
                          ['allowed'] = {['fb'] = true, ['a'] = true, ['b'] = true},
                          ['refusal'] = nil,
                        },
                        ['openai-responses'] = {
                          ['instances'] = {'fb'},
                          ['reserves'] = {'a', 'b'},
                          ['spill'] = true,
                          ['allowed'] = {['fb'] = true, ['a'] = true, ['b'] = true},
                          ['refusal'] = nil,
                        },
                      },
                    },
                    ['health_cluster'] = 'health',
                    ['health_paths'] = {},
                  }, (function()
                  -- What every filter does to HTTP messages.

                  local _M = {}


                  function _M.respond(handle, reply)
                      handle:respond({
                          [":status"] = reply.status,
                          ["content-type"] = "application/json",
                          ["allow"] = reply.allow,
                      }, reply.body)
                  end


                  -- Pseudo-headers stay.
                  function _M.keep_only(headers, kept)
                      local others = {}
                      for name in pairs(headers) do
                          if not kept[name] and name:sub(1, 1) ~= ":" then
                              others[#others + 1] = name
                          end
                      end
                      for _, name in ipairs(others) do
                          headers:remove(name)
                      end
                  end


                  return _M
                  end)(), (function()
                  -- The twin of walk.py, for a walk whose states are read before it begins. Rate-limited instances
                  -- are not in a plan: the service leaves them out.

                  local _M = {}


                  local function append_where(order, names, test)
                      for _, name in ipairs(names) do
                          if test(name) then
                              order[#order + 1] = name
                          end
                      end
                  end


                  local function order_where(plan, test)
                      local order = {}
                      append_where(order, plan.instances, test)
                      if plan.spill or #order == 0 then
                          append_where(order, plan.reserves, test)
                      end
                      return order
                  end


                  -- The instances to try, if every attempt fails.
                  function _M.order(plan, is_up)
                      local order = order_where(plan, is_up)
                      if #order > 0 then
                          return order
                      end
                      -- As in stock APISIX, checks that fail every instance are not believed.
                      return order_where(plan, function() return true end)
                  end


                  function _M.may_retry(rules, status, retries, elapsed_ms)
                      return rules.statuses[status] == true
                             and retries < (rules.max_retries or math.huge)
                             and elapsed_ms <= (rules.within_ms or math.huge)
                  end


                  return _M
                  end)())
          - name: envoy.filters.http.router
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
              suppress_envoy_headers: true
  - name: attempt
    internal_listener: {}
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: attempt
          generate_request_id: false
          stream_idle_timeout: 0s
          local_reply_config:
            mappers:
            - filter:
                status_code_filter:
                  comparison:
                    op: EQ
                    value:
                      default_value: 502
                      runtime_key: system_one.status_502
              status_code: 502
              body:
                inline_string: '{"error": {"message": "No answer from the LLM: the connection failed.", "type": "server_error", "param": null, "code": "instance_failed"}}'
              body_format_override:
                text_format_source:
                  inline_string: '%LOCAL_REPLY_BODY%'
                content_type: application/json
            - filter:
                status_code_filter:
                  comparison:
                    op: EQ
                    value:
                      default_value: 503
                      runtime_key: system_one.status_503
              status_code: 502
              body:
                inline_string: '{"error": {"message": "No answer from the LLM: the connection failed.", "type": "server_error", "param": null, "code": "instance_failed"}}'
              body_format_override:
                text_format_source:
                  inline_string: '%LOCAL_REPLY_BODY%'
                content_type: application/json
            - filter:
                status_code_filter:
                  comparison:
                    op: EQ
                    value:
                      default_value: 504
                      runtime_key: system_one.status_504
              status_code: 504
              body:
                inline_string: '{"error": {"message": "No answer from the LLM: it timed out.", "type": "server_error", "param": null, "code": "instance_timeout"}}'
              body_format_override:
                text_format_source:
                  inline_string: '%LOCAL_REPLY_BODY%'
                content_type: application/json
          access_log:
          - name: envoy.access_loggers.stderr
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StderrAccessLog
              log_format:
                text_format_source:
                  inline_string: '%START_TIME% %ROUTE_NAME% failed: %RESPONSE_CODE% %RESPONSE_CODE_DETAILS% after %DURATION% ms

                    '
            filter:
              status_code_filter:
                comparison:
                  op: GE
                  value:
                    default_value: 401
                    runtime_key: system_one.status_401
          route_config:
            virtual_hosts:
            - name: attempt
              domains:
              - '*'
              routes:
              - name: instance a
                match:
                  path: /instance/0/openai-chat
                route:
                  cluster: instance_0_a
                  host_rewrite_literal: 127.0.0.1:8001
                  prefix_rewrite: /v1/chat/completions
                  timeout: 0s
                  retry_policy:
                    num_retries: 0
                    per_try_idle_timeout: 30s
                request_headers_to_add:
                - header:
                    key: content-type
                    value: application/json
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - name: instance a
                match:
                  path: /instance/0/openai-responses
                route:
                  cluster: instance_0_a
                  host_rewrite_literal: 127.0.0.1:8001
                  prefix_rewrite: /v1/responses
                  timeout: 0s
                  retry_policy:
                    num_retries: 0
                    per_try_idle_timeout: 30s
                request_headers_to_add:
                - header:
                    key: content-type
                    value: application/json
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - name: instance b
                match:
                  path: /instance/1/openai-chat
                route:
                  cluster: instance_1_b
                  host_rewrite_literal: 127.0.0.1:8002
                  prefix_rewrite: /v1/chat/completions
                  timeout: 0s
                  retry_policy:
                    num_retries: 0
                    per_try_idle_timeout: 30s
                request_headers_to_add:
                - header:
                    key: content-type
                    value: application/json
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - name: instance b
                match:
                  path: /instance/1/openai-responses
                route:
                  cluster: instance_1_b
                  host_rewrite_literal: 127.0.0.1:8002
                  prefix_rewrite: /v1/responses
                  timeout: 0s
                  retry_policy:
                    num_retries: 0
                    per_try_idle_timeout: 30s
                request_headers_to_add:
                - header:
                    key: content-type
                    value: application/json
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - name: instance fb
                match:
                  path: /instance/2/openai-chat
                route:
                  cluster: instance_2_fb
                  host_rewrite_literal: 127.0.0.1:8003
                  prefix_rewrite: /v1/chat/completions
                  timeout: 0s
                  retry_policy:
                    num_retries: 0
                    per_try_idle_timeout: 30s
                request_headers_to_add:
                - header:
                    key: content-type
                    value: application/json
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - name: instance fb
                match:
                  path: /instance/2/openai-responses
                route:
                  cluster: instance_2_fb
                  host_rewrite_literal: 127.0.0.1:8003
                  prefix_rewrite: /v1/responses
                  timeout: 0s
                  retry_policy:
                    num_retries: 0
                    per_try_idle_timeout: 30s
                request_headers_to_add:
                - header:
                    key: content-type
                    value: application/json
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
              request_headers_to_add:
              - header:
                  key: user-agent
                  value: apisix-system-one
                append_action: ADD_IF_ABSENT
              request_headers_to_remove:
              - x-llm-route
              - x-llm-protocol
              - x-forwarded-proto
          http_filters:
          - name: system_one.attempt
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
              default_source_code:
                inline_string: |
                  local function filter(...)
                  -- Each attempt is a new request to the inner listener, with the client's own body. This shapes
                  -- that body for the instance. The path that it then sets picks the route with the instance's
                  -- address and keys, so a body that was not shaped goes nowhere.
                  -- luacheck: globals envoy_on_request envoy_on_response

                  local settings, messages, json = ...


                  function envoy_on_request(handle)
                      local body = handle:body()
                      local headers = handle:headers()
                      local instance = settings.targets[headers:get(settings.route_header)]
                      local target = instance[headers:get(settings.protocol_header)]
                      local text, had = json.changed(body:getBytes(0, body:length()), target.changes)
                      if not text then
                          return messages.respond(handle, settings.not_an_object)
                      end
                      body:setBytes(text)
                      headers:replace("content-length", #text)
                      if settings.max_stream_ms and had.stream == "true" then
                          headers:replace("x-envoy-upstream-rq-timeout-ms", settings.max_stream_ms)
                      end
                      headers:replace(":path", target.path)
                  end


                  function envoy_on_response(handle)
                      local headers = handle:headers()
                      messages.keep_only(headers, settings.returned)
                      if (headers:get("content-type") or ""):find("^text/event%-stream") then
                          headers:replace("cache-control", "no-cache")
                          headers:replace("x-accel-buffering", "no")
                      end
                  end
                  end

                  filter({
                    ['route_header'] = 'x-llm-route',
                    ['protocol_header'] = 'x-llm-protocol',
                    ['targets'] = {
                      ['a'] = {
                        ['openai-chat'] = {
                          ['path'] = '/instance/0/openai-chat',
                          ['changes'] = {['model'] = {['key'] = '"model"', ['assign'] = '"model-a"'}},
                        },
                        ['openai-responses'] = {
                          ['path'] = '/instance/0/openai-responses',
                          ['changes'] = {['model'] = {['key'] = '"model"', ['assign'] = '"model-a"'}},
                        },
                      },
                      ['b'] = {
                        ['openai-chat'] = {
                          ['path'] = '/instance/1/openai-chat',
                          ['changes'] = {['model'] = {['key'] = '"model"', ['assign'] = '"model-b"'}},
                        },
                        ['openai-responses'] = {
                          ['path'] = '/instance/1/openai-responses',
                          ['changes'] = {['model'] = {['key'] = '"model"', ['assign'] = '"model-b"'}},
                        },
                      },
                      ['fb'] = {
                        ['openai-chat'] = {
                          ['path'] = '/instance/2/openai-chat',
                          ['changes'] = {['model'] = {['key'] = '"model"', ['assign'] = '"model-fb"'}},
                        },
                        ['openai-responses'] = {
                          ['path'] = '/instance/2/openai-responses',
                          ['changes'] = {['model'] = {['key'] = '"model"', ['assign'] = '"model-fb"'}},
                        },
                      },
                    },
                    ['max_stream_ms'] = nil,
                    ['not_an_object'] = {
                      ['status'] = '400',
                      ['body'] = '{"error":{"message":"The request body must be a JSON object.","type":"invalid_request_error","param":null,"code":"invalid_json"}}',
                    },
                    ['returned'] = {
                      ['content-type'] = true,
                      ['content-encoding'] = true,
                      ['retry-after'] = true,
                      ['retry-after-ms'] = true,
                      ['x-request-id'] = true,
                      ['request-id'] = true,
                      ['content-length'] = true,
                    },
                  }, (function()
                  -- What every filter does to HTTP messages.

                  local _M = {}


                  function _M.respond(handle, reply)
                      handle:respond({
                          [":status"] = reply.status,
                          ["content-type"] = "application/json",
                          ["allow"] = reply.allow,
                      }, reply.body)
                  end


                  -- Pseudo-headers stay.
                  function _M.keep_only(headers, kept)
                      local others = {}
                      for name in pairs(headers) do
                          if not kept[name] and name:sub(1, 1) ~= ":" then
                              others[#others + 1] = name
                          end
                      end
                      for _, name in ipairs(others) do
                          headers:remove(name)
                      end
                  end


                  return _M
                  end)(), (function()
                  -- Changes fields of a JSON object. All else goes on as the bytes that the client wrote, so no
                  -- number is rounded. It finds where values end, and leaves judging them to the instance.

                  local byte, find, sub = string.byte, string.find, string.sub

                  local QUOTE, BACKSLASH, COLON, COMMA = byte('"\\:,', 1, 4)
                  local OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET = byte("{}[", 1, 3)
                  local ESCAPES = {b = "\b", f = "\f", n = "\n", r = "\r", t = "\t"}

                  local _M = {}


                  local function skip_space(text, at)
                      return find(text, "[^ \t\r\n]", at) or #text + 1
                  end


                  -- These two take a value's first position, and return its last, or nil if it has none.
                  local function string_end(text, at)
                      while true do
                          at = find(text, '"', at + 1, true)
                          if not at then
                              return nil
                          end
                          local before = at - 1
                          while byte(text, before) == BACKSLASH do
                              before = before - 1
                          end
                          if (at - before) % 2 == 1 then
                              return at
                          end
                      end
                  end


                  local function value_end(text, at)
                      local first = byte(text, at)
                      if first == QUOTE then
                          return string_end(text, at)
                      end
                      if first ~= OPEN_BRACE and first ~= OPEN_BRACKET then
                          return select(2, find(text, "^[%w.+-]+", at))
                      end
                      local depth = 0
                      while at do
                          local found = byte(text, at)
                          if found == QUOTE then
                              at = string_end(text, at)
                          else
                              depth = depth + ((found == OPEN_BRACE or found == OPEN_BRACKET) and 1 or -1)
                              if depth == 0 then
                                  return at
                              end
                          end
                          at = at and find(text, '[%[%]{}"]', at + 1)
                      end
                  end


                  -- "mod\u0065l" is `model` too. The names that a route changes are ASCII.
                  local function unescaped(key)
                      return (key:gsub("\\(.)(%x?%x?%x?%x?)", function(kind, digits)
                          if kind ~= "u" then
                              return (ESCAPES[kind] or kind) .. digits
                          end
                          return string.char(math.min(tonumber(digits, 16) or 255, 255))
                      end))
                  end


                  -- Returns the runs of members that no change names, and the last value of each that one does.
                  local function split(text, changes)
                      local at = skip_space(text, 1)
                      if byte(text, at) ~= OPEN_BRACE then
                          return nil
                      end
                      local runs, values, run_first, run_last = {}, {}, nil, nil
                      at = skip_space(text, at + 1)
                      local more = byte(text, at) ~= CLOSE_BRACE
                      while more do
                          local key_last = byte(text, at) == QUOTE and string_end(text, at)
                          local colon = key_last and skip_space(text, key_last + 1)
                          local first = colon and byte(text, colon) == COLON and skip_space(text, colon + 1)
                          local last = first and value_end(text, first)
                          if not last then
                              return nil
                          end
                          local name = sub(text, at + 1, key_last - 1)
                          name = find(name, "\\", 1, true) and unescaped(name) or name
                          if changes[name] then
                              values[name] = sub(text, first, last)
                              runs[#runs + 1] = run_first and sub(text, run_first, run_last)
                              run_first = nil
                          else
                              run_first, run_last = run_first or at, last
                          end
                          at = skip_space(text, last + 1)
                          more = byte(text, at) == COMMA
                          at = more and skip_space(text, at + 1) or at
                      end
                      if byte(text, at) ~= CLOSE_BRACE or skip_space(text, at + 1) <= #text then
                          return nil
                      end
                      runs[#runs + 1] = run_first and sub(text, run_first, run_last)
                      return runs, values
                  end


                  -- Returns the changed text and the values that it had, or nil if `text` is no object.
                  -- `changes` holds, by name and as JSON text: the `key`, and any of
                  --   assign   the value, whatever was there
                  --   merge    the value if there is none, or always with `force`
                  --   inner    changes to make in place of that, if an object is there
                  --   remove   true, or the one value that is removed
                  function _M.changed(text, changes)
                      local members, values = split(text, changes)
                      if not members then
                          return nil
                      end
                      for name, change in pairs(changes) do
                          local value = change.assign or values[name]
                          if change.inner and value and byte(value) == OPEN_BRACE then
                              value = _M.changed(value, change.inner)
                              if not value then
                                  return nil
                              end
                          elseif change.merge and (change.force or not value) then
                              value = change.merge
                          end
                          -- They come last, and so win in a parser that takes "Model" for "model".
                          if value and change.remove ~= true and change.remove ~= value then
                              members[#members + 1] = change.key .. ":" .. value
                          end
                      end
                      return "{" .. table.concat(members, ",") .. "}", values
                  end


                  return _M
                  end)())
          - name: envoy.filters.http.router
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
              suppress_envoy_headers: true
          common_http_protocol_options:
            idle_timeout: 0s
          delayed_close_timeout: 0s
    per_connection_buffer_limit_bytes: 67117249
  clusters:
  - name: ext_proc
    type: STATIC
    load_assignment:
      cluster_name: ext_proc
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address:
                address: 127.0.0.1
                port_value: 9002
    circuit_breakers:
      thresholds:
      - max_connections: 100000
        max_pending_requests: 100000
        max_requests: 100000
        max_retries: 100000
    connect_timeout: 20s
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          http2_protocol_options: {}
    health_checks:
    - timeout: 2s
      interval: 2s
      no_traffic_interval: 2s
      unhealthy_threshold: 2
      healthy_threshold: 1
      grpc_health_check: {}
  - name: attempt
    type: STATIC
    load_assignment:
      cluster_name: attempt
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              envoy_internal_address:
                server_listener_name: attempt
    circuit_breakers:
      thresholds:
      - max_connections: 100000
        max_pending_requests: 100000
        max_requests: 100000
        max_retries: 100000
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          http_protocol_options: {}
        http_filters:
        - name: system_one.retry
          typed_config:
            '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            default_source_code:
              inline_string: |
                local function filter(...)
                -- An upstream filter, so it runs once for each of the router's attempts. It names the attempt's
                -- instance, notes the result, and marks the response if the router should go on.
                -- luacheck: globals envoy_on_request envoy_on_response

                local settings, walk = ...


                function envoy_on_request(handle)
                    local metadata = handle:streamInfo():dynamicMetadata()
                    local state = metadata:get(settings.namespace)
                    metadata:set(settings.namespace, "started", handle:timestamp())
                    local headers = handle:headers()
                    headers:replace(settings.route_header, state.order[#(state.attempts or {}) + 1])
                    headers:replace(settings.protocol_header, state.endpoint)
                end


                local function printable(value)
                    return value and value:match("^[ -~]*$")
                end


                function envoy_on_response(handle)
                    local metadata = handle:streamInfo():dynamicMetadata()
                    local state, headers = metadata:get(settings.namespace), handle:headers()
                    local attempts = state.attempts or {}
                    local attempt = {
                        instance = state.order[#attempts + 1],
                        status = tonumber(headers:get(":status")),
                        ms = handle:timestamp() - state.started,
                        retry_after = printable(headers:get("retry-after")),
                        retry_after_ms = printable(headers:get("retry-after-ms")),
                    }
                    attempts[#attempts + 1] = attempt
                    metadata:set(settings.namespace, "attempts", attempts)

                    if #attempts < #state.order
                       and walk.may_retry(settings.rules, attempt.status, #attempts - 1, attempt.ms) then
                        headers:replace(settings.retry_header, "1")
                    elseif settings.debugging then
                        headers:replace(settings.picked_header, attempt.instance)
                        if state.offline then
                            headers:replace(settings.reason_header, settings.offline_reason)
                        end
                    end
                end
                end

                filter({
                  ['route_header'] = 'x-llm-route',
                  ['protocol_header'] = 'x-llm-protocol',
                  ['namespace'] = 'system_one',
                  ['rules'] = {
                    ['statuses'] = {
                      [500] = true,
                      [501] = true,
                      [502] = true,
                      [503] = true,
                      [504] = true,
                      [505] = true,
                      [506] = true,
                      [507] = true,
                      [508] = true,
                      [509] = true,
                      [510] = true,
                      [511] = true,
                      [512] = true,
                      [513] = true,
                      [514] = true,
                      [515] = true,
                      [516] = true,
                      [517] = true,
                      [518] = true,
                      [519] = true,
                      [520] = true,
                      [521] = true,
                      [522] = true,
                      [523] = true,
                      [524] = true,
                      [525] = true,
                      [526] = true,
                      [527] = true,
                      [528] = true,
                      [529] = true,
                      [530] = true,
                      [531] = true,
                      [532] = true,
                      [533] = true,
                      [534] = true,
                      [535] = true,
                      [536] = true,
                      [537] = true,
                      [538] = true,
                      [539] = true,
                      [540] = true,
                      [541] = true,
                      [542] = true,
                      [543] = true,
                      [544] = true,
                      [545] = true,
                      [546] = true,
                      [547] = true,
                      [548] = true,
                      [549] = true,
                      [550] = true,
                      [551] = true,
                      [552] = true,
                      [553] = true,
                      [554] = true,
                      [555] = true,
                      [556] = true,
                      [557] = true,
                      [558] = true,
                      [559] = true,
                      [560] = true,
                      [561] = true,
                      [562] = true,
                      [563] = true,
                      [564] = true,
                      [565] = true,
                      [566] = true,
                      [567] = true,
                      [568] = true,
                      [569] = true,
                      [570] = true,
                      [571] = true,
                      [572] = true,
                      [573] = true,
                      [574] = true,
                      [575] = true,
                      [576] = true,
                      [577] = true,
                      [578] = true,
                      [579] = true,
                      [580] = true,
                      [581] = true,
                      [582] = true,
                      [583] = true,
                      [584] = true,
                      [585] = true,
                      [586] = true,
                      [587] = true,
                      [588] = true,
                      [589] = true,
                      [590] = true,
                      [591] = true,
                      [592] = true,
                      [593] = true,
                      [594] = true,
                      [595] = true,
                      [596] = true,
                      [597] = true,
                      [598] = true,
                      [599] = true,
                    },
                    ['max_retries'] = nil,
                    ['within_ms'] = nil,
                  },
                  ['retry_header'] = 'x-llm-retry',
                  ['debugging'] = true,
                  ['picked_header'] = 'X-AI-System-One-Picked-Instance',
                  ['reason_header'] = 'X-AI-System-One-Reason',
                  ['offline_reason'] = 'runner_unavailable',
                }, (function()
                -- The twin of walk.py, for a walk whose states are read before it begins. Rate-limited instances
                -- are not in a plan: the service leaves them out.

                local _M = {}


                local function append_where(order, names, test)
                    for _, name in ipairs(names) do
                        if test(name) then
                            order[#order + 1] = name
                        end
                    end
                end


                local function order_where(plan, test)
                    local order = {}
                    append_where(order, plan.instances, test)
                    if plan.spill or #order == 0 then
                        append_where(order, plan.reserves, test)
                    end
                    return order
                end


                -- The instances to try, if every attempt fails.
                function _M.order(plan, is_up)
                    local order = order_where(plan, is_up)
                    if #order > 0 then
                        return order
                    end
                    -- As in stock APISIX, checks that fail every instance are not believed.
                    return order_where(plan, function() return true end)
                end


                function _M.may_retry(rules, status, retries, elapsed_ms)
                    return rules.statuses[status] == true
                           and retries < (rules.max_retries or math.huge)
                           and elapsed_ms <= (rules.within_ms or math.huge)
                end


                return _M
                end)())
        - name: envoy.filters.http.upstream_codec
          typed_config:
            '@type': type.googleapis.com/envoy.extensions.filters.http.upstream_codec.v3.UpstreamCodec
  - name: instance_0_a
    type: STATIC
    load_assignment:
      cluster_name: instance_0_a
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address:
                address: 127.0.0.1
                port_value: 8001
    circuit_breakers:
      thresholds:
      - max_connections: 100000
        max_pending_requests: 100000
        max_requests: 100000
        max_retries: 100000
    connect_timeout: 30s
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          http_protocol_options: {}
        common_http_protocol_options:
          idle_timeout: 60s
  - name: instance_1_b
    type: STATIC
    load_assignment:
      cluster_name: instance_1_b
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address:
                address: 127.0.0.1
                port_value: 8002
    circuit_breakers:
      thresholds:
      - max_connections: 100000
        max_pending_requests: 100000
        max_requests: 100000
        max_retries: 100000
    connect_timeout: 30s
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          http_protocol_options: {}
        common_http_protocol_options:
          idle_timeout: 60s
  - name: instance_2_fb
    type: STATIC
    load_assignment:
      cluster_name: instance_2_fb
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address:
                address: 127.0.0.1
                port_value: 8003
    circuit_breakers:
      thresholds:
      - max_connections: 100000
        max_pending_requests: 100000
        max_requests: 100000
        max_retries: 100000
    connect_timeout: 30s
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          http_protocol_options: {}
        common_http_protocol_options:
          idle_timeout: 60s
