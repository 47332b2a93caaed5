name: system-one-envoy

x-runner: &runner
  build:
    context: ../..
    args: {EXTRAS: envoy}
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
      ext-proc: {condition: service_healthy}
    ports:
      - 127.0.0.1:9080:9080
    volumes:
      - config:/config:ro
    restart: unless-stopped

  ext-proc:
    <<: *runner
    command: [ext-proc, /route.yaml, --listen, "0.0.0.0:9002"]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 9002))"]
      interval: 2s
      retries: 30
    volumes:
      - ./route.yaml:/route.yaml:ro
    restart: unless-stopped

  # The bootstrap holds the key, so it goes to a volume and not to this folder.
  render:
    <<: *runner
    entrypoint: [sh, -c]
    command:
      - >-
        apisixctl render /route.yaml --for envoy --host 0.0.0.0 --port 9080
        --ext-proc ext-proc:9002 --show-secrets > /var/cache/system-one/envoy.yaml
    volumes:
      - ./route.yaml:/route.yaml:ro
      - config:/var/cache/system-one

volumes:
  config:
