# APISIX, etcd and the runner. docs/apisix.md says how to start it and apply a route.
name: system-one

x-image: &image
  build: .
  pull_policy: build                  # so that `up` after `git pull` runs the new code

services:
  apisix:
    image: apache/apisix:${APISIX_TAG:-3.18.0-debian}
    entrypoint: [sh, -ec]
    command:
      - cp /opt/system-one/conf/* /usr/local/apisix/conf/; exec /docker-entrypoint.sh docker-start
    depends_on:
      etcd: {condition: service_healthy}
      setup: {condition: service_completed_successfully}
      runner: {condition: service_healthy, restart: true}
    environment:
      APISIX_ADMIN_KEY: ${APISIXCTL_TOKEN:?export APISIXCTL_TOKEN, a long random admin key}
      APISIX_KEYRING: ${APISIX_KEYRING:?export APISIX_KEYRING, 16 random characters that you keep}
    ports:
      - 127.0.0.1:9080:9080   # requests
      - 127.0.0.1:9180:9180   # Admin API
      - 127.0.0.1:9091:9091   # APISIX's metrics
    volumes:
      - overlay:/opt/system-one:ro
      - socket:/run/system-one
    restart: unless-stopped

  etcd:
    image: quay.io/coreos/etcd:v3.5.21
    command:
      - etcd
      - --data-dir=/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
    healthcheck:
      test: [CMD, etcdctl, endpoint, health]
      interval: 2s
      retries: 30
    volumes:
      - etcd:/data
    restart: unless-stopped

  runner:
    <<: *image
    environment:
      SYSTEM_ONE_METRICS_LISTEN: 0.0.0.0:9464
    healthcheck:                      # connects, since a crash leaves the socket's file behind
      test:
        - CMD
        - python
        - -c
        - import socket; socket.socket(socket.AF_UNIX).connect("/run/system-one/runner.sock")
      interval: 2s
      retries: 30
    ports:
      - 127.0.0.1:9464:9464   # the runner's metrics
    volumes:
      - socket:/run/system-one
      - models:/var/cache/system-one
    restart: unless-stopped

  # Takes the overlay from the runner's image, so that the two are of one version. It also copies
  # config.yaml, which APISIX's user may not be allowed to read where it is.
  setup:
    <<: *image
    user: "0"
    entrypoint: [sh, -ec]
    command:
      - |
        apisixctl overlay /opt/system-one > /dev/null
        install -D -m 644 /host/config.yaml /opt/system-one/conf/config.yaml
    volumes:
      - ./deploy/apisix/config.yaml:/host/config.yaml:ro,z
      - overlay:/opt/system-one

volumes:
  etcd:
  models:
  overlay:
  socket:
