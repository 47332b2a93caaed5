# The runner's image. It has apisixctl too.
FROM python:3.12-slim

ARG EXTRAS=local,redis
COPY pyproject.toml README.md /src/
COPY cli /src/cli
COPY examples /src/examples
COPY lua-overlay /src/lua-overlay
COPY plugin-runner /src/plugin-runner

# 636 is the user of the official APISIX image, so its workers can use the socket.
# A new named volume takes its owner from these folders.
RUN pip install --no-cache-dir "/src${EXTRAS:+[$EXTRAS]}" \
    && groupadd --system --gid 636 apisix \
    && useradd --system --uid 636 --gid apisix --no-create-home apisix \
    && install -d -o apisix -g apisix /run/system-one /var/cache/system-one

ENV APISIX_LISTEN_ADDRESS=/run/system-one/runner.sock HF_HOME=/var/cache/system-one
USER 636:636
ENTRYPOINT ["system-one-runner"]
