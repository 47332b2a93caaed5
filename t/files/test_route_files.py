"""Route files as people write them."""

import json

import pytest
import yaml

from apisix_system_one.route.files import RouteFileError, load_objects, load_route, resolve_env
from t.cases import bad_routes

CLEAN = """\
ai-proxy-multi:
  balancer: {algorithm: system_one}
  system_one_opts:
    endpoint: https://ranker.test
    model: m
    threshold: 0.3
  instances:
    - name: a
      description: Größe 🐸
      provider: openai
      auth: {header: {x-api-key: KEY-MARK}}
    - name: b
      description: B.
      provider: openai
      auth: {header: {x-api-key: KEY-MARK}}
"""
ANCHORED = """\
x-shared: &shared
  provider: openai
  description: B.
  auth: {header: {x-api-key: KEY-MARK}}
x-unused: ${{NEVER_SET}}
ai-proxy-multi:
  balancer: {algorithm: system_one}
  system_one_opts:
    endpoint: https://ranker.test  # not ${{NEVER_SET}}
    model: m
    x-note: tuned
    fallback:
    threshold: 3e-1
  instances:
    - {<<: *shared, name: a, description: "Gr\\u00f6ße 🐸"}
    - <<: [*shared]
      name: b
"""


@pytest.fixture
def load(tmp_path):
    def from_text(text, name="chat.yaml", **values):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_route(tmp_path / name, values=values)

    return from_text


@pytest.fixture
def fault(load):
    def message(text, name="chat.yaml"):
        with pytest.raises(RouteFileError) as raised:
            load(text, name)
        assert "MARK" not in str(raised.value)
        return str(raised.value)

    return message


def test_a_bare_block_is_a_route_named_for_its_file(load):
    route = load(CLEAN, "my chat.yaml")
    assert (route.kind, route.id) == ("routes", "my-chat")
    assert route.value["uris"] == [
        "/v1/chat/completions",
        "/v1/responses",
        "/v1/messages",
        "/v1/models",
        *("/v1/messages/count_tokens", "/v1/models/*", "/v1/responses/*"),
    ]
    assert "/v1/feedback" in load(CLEAN.replace("threshold: 0.3", "feedback: true")).value["uris"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("chat.yaml", ANCHORED),
        ("chat.yml", CLEAN.replace("\n", "\r\n")),
        ("chat.yaml", "\ufeff" + CLEAN),
        ("chat.yaml", f"---\n# nothing\n---\n{CLEAN}...\n#END"),
        ("chat.json", json.dumps(yaml.safe_load(CLEAN))),
        (
            "chat.json",
            "\ufeff" + json.dumps(yaml.safe_load(CLEAN), indent="\t", ensure_ascii=False),
        ),
        ("chat.yaml.j2", "\ufeff" + CLEAN.replace("model: m", "model: {{ 'M' | lower }}")),
        ("chat.YAML.J2", CLEAN),
        ("chat.yaml", CLEAN.replace("0.3", '"0.3"')),
    ],
    ids=[
        "anchors",
        "CRLF",
        "BOM",
        "documents",
        "JSON",
        "JSON with tabs",
        "template",
        "J2",
        "quoted",
    ],
)
def test_it_reads_as_the_clean_one_does(load, name, text):
    assert load(text, name).value == load(CLEAN).value


@pytest.mark.parametrize("text", ["no", "1.10", "007", "2024-02-01", "12:30", "1e3"])
def test_text_stays_as_written(load, text):
    route = load(CLEAN.replace("name: a", f"name: {text}").replace("KEY-MARK", text))
    instance = route.conf.instances[0]
    assert (instance.name, instance.auth.header["x-api-key"]) == (text, text)


@pytest.mark.parametrize(
    "value", ["a: b", 'it\'s "x"', "a\nb: c", "123", "true", "null", "*x", "{a}", "${{V}}", "\\1"]
)
@pytest.mark.parametrize("written", ["${{V}}", '"${{V}}"', "'${{ V }}'", "{{ v }}"])
def test_a_value_stays_a_value(load, monkeypatch, value, written):
    monkeypatch.setenv("V", value)
    text = CLEAN.replace("KEY-MARK", written)
    route = load(text, "chat.yaml.j2", v=value)
    assert route.conf.instances[0].auth.header == {"x-api-key": value}


@pytest.mark.parametrize("written", ["${{T:=0.3}}", '"${{T:=0.3}}"'])
def test_a_variable_takes_its_fields_type(load, monkeypatch, written):
    text = CLEAN.replace("0.3", f"{written}\n    pinning: ${{{{P:=true}}}}")
    options = load(text).conf.system_one_opts
    assert (options.threshold, options.pinning) == (0.3, True)
    monkeypatch.setenv("T", "0.5")
    assert load(text).conf.system_one_opts.threshold == 0.5


def test_a_whole_number_may_have_a_point(load):
    route = load(CLEAN.replace("threshold: 0.3", "timeout: 2000.0"))
    assert route.conf.system_one_opts.timeout == 2000


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("!!str 12", "12"),
        ("{{ 'no' }}", "no"),
        ("{{ ['a & b'] | map('upper') }}", ["A & B"]),
        ("{{ {'a b': 1}.keys() }}", ["a b"]),
    ],
)
def test_a_value_whose_field_has_no_known_type(load, written, value):
    route = load(f"{CLEAN}      options: {{stop: {written} }}", "chat.yaml.j2")
    assert route.conf.instances[1].options == {"stop": value}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("threshold", "treshold", "treshold: unknown field (did you mean 'threshold'?)"),
        ("0.3", "high", ":6: ai-proxy-multi.system_one_opts.threshold: should be a valid number"),
        (
            "      description: B.\n",
            "",
            ":12: ai-proxy-multi.instances[1].description: is required",
        ),
        ("model: m", "threshold: 1", "threshold: duplicate key; the first is on line 5"),
        ("KEY-MARK", "${{NEVER_SET}}", "x-api-key: the environment variable NEVER_SET is not set"),
        ("KEY-MARK", "${{A-B}}", "a variable is written"),
        ("KEY-MARK}}", "KEY-MARK}", "is not valid YAML"),
        ("    model", "\tmodel", "not tabs"),
        ("B.", "B: KEY-MARK", ":13: is not valid YAML or JSON"),
        ("B.", "!!python/name:os.system", "tags are not supported"),
        ("auth: {", "auth: !vault {", "tags are not supported"),
        ("B.", "{{ text }}", "ends in .j2"),
        ("algorithm: system_one", "algorithm: system-one", "should be 'system_one'"),
        ("algorithm: system_one", "", "balancer.algorithm: is required"),
    ],
)
def test_an_error_gives_file_line_and_field(fault, old, new, message):
    assert message in fault(CLEAN.replace(old, new))


@bad_routes("schema", "consistency")
def test_a_bad_route_is_refused_by_its_field(fault, block, names):
    assert names in fault(json.dumps({"ai-proxy-multi": block}))


def bomb(merge):
    level = "a{0}: &a{0} {{<<: [{1}]}}\n" if merge else "a{0}: &a{0} [{1}]\n"
    return "a0: &a0 {k: v}\n" + "".join(
        level.format(n, ", ".join([f"*a{n - 1}"] * 10)) for n in range(1, 30)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (bomb(merge=False), "with its aliases"),
        (bomb(merge=True), "with its aliases"),
        ("a: &a [*a]", "inside its own anchor"),
        ("[" * 100_000, " nest"),
        ("#" * 9_000_000, "over 8 MiB"),
        (CLEAN.encode("utf-16"), "save the file as UTF-8"),
        (CLEAN.encode("latin-1", "ignore"), ":9: is not UTF-8"),
        ("a: \x00", "control character"),
        ("", "is empty"),
        ("- a", "expected a route"),
        (CLEAN + "---\n" + CLEAN, "routes/chat is defined already"),
        ("routes: [{uri: /a, plugins: {}}, {uri: /b, plugins: {}}]", "routes[0].id: is required"),
        ("uris: [/a, null]\nplugins: {}", "uris[1]: must be of type string"),
        ("uris: []\nplugins: {}", "uris: must not be empty"),
        ("uri: /a\nmethods: [post]\nplugins: {}", "methods[0]: must be one of GET, POST"),
        ("uri: /a\nlabels: {a: [b]}\nplugins: {}", "labels.a: must be of type string"),
        ("uri: /a\nservice_id: a/b", "service_id: takes 1 to 64"),
        ('{"a": "' + '\\"' * 500_000, "is not valid YAML or JSON"),
        ("a: " + "${{" * 500_000, "expected a route"),
        ("urii: /a\nplugins: {}", "did you mean 'uri'"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_what_is_no_route_file_is_refused(fault, text, message):
    assert message in fault(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n{% for %}", "t.j2:2: Expected an expression"),
        ("\n\n{{ 1 / 0 }}", "t.j2:3: division by zero"),
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        (
            "{% for a in range(9999) %}{% for b in range(9999) %}" + "x" * 99 + "{% endfor %}" * 2,
            "8 MiB",
        ),
    ],
)
def test_a_bad_template_is_refused(fault, text, message):
    assert message in fault(text, "t.j2")


def test_a_stock_algorithm_is_left_to_apisix(tmp_path):
    (tmp_path / "r.yaml").write_text("ai-proxy-multi: {instances: [{name: a, anything: 1}]}")
    [route] = load_objects(tmp_path / "r.yaml")
    assert route.conf is None


def test_env_references_are_left_for_the_gateway(load, monkeypatch):
    route = load(CLEAN.replace("KEY-MARK", "$ENV://K/key"))
    assert route.conf.instances[0].auth.header == {"x-api-key": "$ENV://K/key"}
    with pytest.raises(RouteFileError, match="K is not set"):
        resolve_env(route.conf)
    monkeypatch.setenv("K", '{"key": "v"}')
    assert resolve_env(route.conf).instances[0].auth.header == {"x-api-key": "v"}


def test_a_reference_may_stand_for_any_text_as_in_apisix(load, monkeypatch):
    route = load(CLEAN.replace("model: m", "model: $ENV://M") + "      options: {model: $ENV://M}")
    monkeypatch.setenv("M", "big")
    conf = resolve_env(route.conf)
    assert conf.system_one_opts.model == conf.instances[1].options["model"] == "big"
    monkeypatch.setenv("M", "")
    with pytest.raises(RouteFileError, match=r"system_one_opts\.model"):
        resolve_env(route.conf)
