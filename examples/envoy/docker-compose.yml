name: system-one-envoy

x-runner: &runner
  build:
    context: ../..
    args: {EXTRAS: envoy}
  pull_policy: build                  # so that `up` after `git pull` runs the new code
  environment:
    AZURE_OPENAI_ENDPOINT: ${AZURE_OPENAI_ENDPOINT:?export AZURE_OPENAI_ENDPOINT first}
    AZURE_OPENAI_API_KEY: ${AZURE_OPENAI_API_KEY:?export AZURE_OPENAI_API_KEY first}
    AZURE_EMBEDDINGS: ${AZURE_EMBEDDINGS:-}
    AZURE_GENERAL: ${AZURE_GENERAL:-}
    AZURE_REASONING: ${AZURE_REASONING:-}
    AZURE_SMALL: ${AZURE_SMALL:-}

services:
  envoy:
    image: envoyproxy/envoy:${ENVOY_TAG:-v1.40.2}
    command: [envoy, --config-path, /config/envoy.yaml, --log-level, warning]
    depends_on:
      render: {condition: service_completed_successfully}
      ext-proc: {condition: service_healthy, restart: true}
    ports:
      - 127.0.0.1:9080:9080
    volumes:
      - config:/config:ro
    restart: unless-stopped

  ext-proc:
    <<: *runner
    command: [ext-proc, /config/route.yaml, --listen, "0.0.0.0:9002"]
    depends_on:
      render: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 9002))"]
      interval: 2s
      retries: 30
    volumes:
      - config:/config:ro
    restart: unless-stopped

  # The bootstrap holds the key, so it goes to a volume and not to this folder. So does a copy of
  # the route, which the other containers' users may not be allowed to read where it is.
  render:
    <<: *runner
    user: "0"
    entrypoint: [sh, -c]
    command:
      - >-
        apisixctl render /host/route.yaml --for envoy --host 0.0.0.0 --port 9080
        --ext-proc ext-proc:9002 --show-secrets > /config/envoy.yaml
        && install -m 644 /host/route.yaml /config/route.yaml
    volumes:
      - ./route.yaml:/host/route.yaml:ro,z
      - config:/config

volumes:
  config:
