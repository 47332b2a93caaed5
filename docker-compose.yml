# APISIX, etcd and the runner. docs/apisix.md says how to start it and apply a route.
name: system-one

services:
  apisix:
    image: apache/apisix:${APISIX_TAG:-3.19.0-debian}
    depends_on:
      etcd: {condition: service_healthy}
      runner: {condition: service_healthy}
    environment:
      APISIX_ADMIN_KEY: ${APISIXCTL_TOKEN:?export APISIXCTL_TOKEN, a long random admin key}
      APISIX_KEYRING: ${APISIX_KEYRING:?export APISIX_KEYRING, 16 random characters that you keep}
    ports:
      - 127.0.0.1:9080:9080   # requests
      - 127.0.0.1:9180:9180   # Admin API
      - 127.0.0.1:9091:9091   # APISIX's metrics
    volumes:
      - ./deploy/apisix/config.yaml:/usr/local/apisix/conf/config.yaml:ro
      - ./lua-overlay:/opt/system-one:ro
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
    build: .
    environment:
      SYSTEM_ONE_METRICS_LISTEN: 0.0.0.0:9464
    healthcheck:
      test: [CMD, test, -S, /run/system-one/runner.sock]
      interval: 2s
      retries: 30
    ports:
      - 127.0.0.1:9464:9464   # the runner's metrics
    volumes:
      - socket:/run/system-one
      - models:/var/cache/system-one
    restart: unless-stopped

volumes:
  etcd:
  models:
  socket:
