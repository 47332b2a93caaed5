name: system-one-blablador

services:
  apisix:
    image: apache/apisix:${APISIX_TAG:-3.19.0-debian}
    depends_on:
      runner: {condition: service_healthy}
    environment:
      APISIX_STAND_ALONE: "true"
      BLABLADOR_API_KEY: ${BLABLADOR_API_KEY:?export BLABLADOR_API_KEY first}
    ports:
      - 127.0.0.1:9080:9080
    volumes:
      - ./config.yaml:/usr/local/apisix/conf/config.yaml:ro
      - ./route.yaml:/usr/local/apisix/conf/apisix.yaml:ro
      - ../../lua-overlay:/opt/system-one:ro
      - socket:/run/system-one
    restart: unless-stopped

  runner:
    build:
      context: ../..
      args: {EXTRAS: ""}
    healthcheck:
      test: [CMD, test, -S, /run/system-one/runner.sock]
      interval: 2s
      retries: 30
    volumes:
      - socket:/run/system-one
    restart: unless-stopped

volumes:
  socket:
