name: system-one-blablador

x-image: &image
  build:
    context: ../..
    args: {EXTRAS: ""}
  pull_policy: build                  # so that `up` after `git pull` runs the new code

services:
  apisix:
    image: apache/apisix:${APISIX_TAG:-3.18.0-debian}
    entrypoint: [sh, -ec]
    command:
      - cp /opt/system-one/conf/* /usr/local/apisix/conf/; exec /docker-entrypoint.sh docker-start
    depends_on:
      setup: {condition: service_completed_successfully}
      runner: {condition: service_healthy, restart: true}
    environment:
      APISIX_STAND_ALONE: "true"
      BLABLADOR_API_KEY: ${BLABLADOR_API_KEY:?export BLABLADOR_API_KEY first}
    ports:
      - 127.0.0.1:9080:9080
    volumes:
      - overlay:/opt/system-one:ro
      - socket:/run/system-one
    restart: unless-stopped

  runner:
    <<: *image
    healthcheck:                      # connects, since a crash leaves the socket's file behind
      test:
        - CMD
        - python
        - -c
        - import socket; socket.socket(socket.AF_UNIX).connect("/run/system-one/runner.sock")
      interval: 2s
      retries: 30
    volumes:
      - socket:/run/system-one
    restart: unless-stopped

  # Takes the overlay from the runner's image, so that the two are of one version. It also copies
  # this folder's files, which APISIX's user may not be allowed to read where they are.
  setup:
    <<: *image
    user: "0"
    entrypoint: [sh, -ec]
    command:
      - |
        apisixctl overlay /opt/system-one > /dev/null
        install -D -m 644 /host/config.yaml /opt/system-one/conf/config.yaml
        install -D -m 644 /host/route.yaml /opt/system-one/conf/apisix.yaml
    volumes:
      - ./config.yaml:/host/config.yaml:ro,z
      - ./route.yaml:/host/route.yaml:ro,z
      - overlay:/opt/system-one

volumes:
  overlay:
  socket:
