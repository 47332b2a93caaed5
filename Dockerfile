# The runner's image, for the compose files, Kubernetes and `apisixctl up`. It has apisixctl too.
FROM python:3.12-slim

ARG EXTRAS=local,redis
# .dockerignore says what this holds.
COPY . /src

RUN pip install --no-cache-dir "/src${EXTRAS:+[$EXTRAS]}"

# 636 is the user of the official APISIX image, so its workers can use the socket.
# A new named volume takes its owner from these folders.
RUN groupadd --system --gid 636 apisix \
    && useradd --system --uid 636 --gid apisix --no-create-home apisix \
    && install -d -o apisix -g apisix /run/system-one /var/cache/system-one

ENV APISIX_LISTEN_ADDRESS=/run/system-one/runner.sock HF_HOME=/var/cache/system-one
USER 636:636
ENTRYPOINT ["system-one-runner"]
