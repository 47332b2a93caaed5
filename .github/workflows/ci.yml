name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: APISIX ${{ matrix.apisix }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {apisix: 3.18.0, python: "3.11"}
          - {apisix: 3.19.0, python: "3.13"}
    env:
      APISIX_IMAGE: apache/apisix:${{ matrix.apisix }}-debian
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # If the image is missing, fail here rather than skip its tests.
      - run: docker pull "$APISIX_IMAGE"
      - run: .ci/run

  compose:
    name: The Blablador example starts
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    env:
      BLABLADOR_API_KEY: unused
    defaults:
      run:
        working-directory: examples/blablador
    steps:
      - uses: actions/checkout@v4
      - run: docker compose up --detach --wait
      - run: curl --fail --retry 20 --retry-all-errors --retry-delay 1 http://127.0.0.1:9080/v1/models
      - name: The runner answered, not the overlay in its place
        run: test "$(docker compose logs apisix | grep -c 'falling back')" = 0
