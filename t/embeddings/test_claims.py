"""Routes as people write them, on the real local model. The prompts are model-written."""

from pathlib import Path
from statistics import fmean

import pytest
import yaml

from apisix_system_one.rankers.base import Option
from apisix_system_one.rankers.embeddings import classifier
from apisix_system_one.rankers.embeddings.encoder import views
from apisix_system_one.rankers.embeddings.language import is_foreign, needs_multilingual
from apisix_system_one.rankers.embeddings.prototypes import Prototypes
from apisix_system_one.route.options import Embeddings
from t.embeddings.options import best, rank

pytestmark = pytest.mark.anyio

UNUSUAL = yaml.safe_load(Path(__file__).with_name("unusual_routes.yaml").read_bytes())
PASTED = (
    "The patient was admitted with a fever and a persistent cough. An X-ray showed pneumonia in "
    "the left lung, and she was given antibiotics for ten days. She has since recovered."
)


@pytest.fixture
def route(ranker, model):
    """The last instance is the fallback."""

    def build(**descriptions):
        options = [
            Option(name, *([given] if isinstance(given, str) else given))
            for name, given in descriptions.items()
        ]
        return ranker({"provider": "local"}, options, fallback=options[-1].name)

    return build


async def claimed(one):
    claims = (await one.meaning()).claims
    return {name: {claim.kind.name for claim in own} for name, own in claims.items()}


@pytest.mark.parametrize("general", ["Writing, advice, facts and everything else.", "The rest"])
async def test_writing_code_is_not_writing(route, general):
    one = route(code="Writing, reviewing and debugging program code.", general=general)
    assert await best(one, "Why does my Python loop never end?") == "code"
    assert await best(one, "Write a poem about autumn") == "general"
    assert await best(one, "Draft a note to my neighbour about the fence") == "general"


async def test_a_broad_description_claims_its_kinds_unless_another_names_them(route):
    alone = await claimed(route(a="Programming", z="Everything else"))
    assert {"sql", "shell", "debug-code"} <= alone["a"]
    assert not alone["z"]
    one = route(a="Programming", b="SQL and databases", z="Everything else")
    assert await best(one, "count the orders of each customer with a left join") == "b"


async def test_a_name_claims_only_where_the_description_says_nothing(route):
    claims = await claimed(
        route(admin="Payroll and hiring", words="Translation", legal="Our best model", z="Other")
    )
    assert not {"sql", "shell", "devops"} & claims["admin"]
    assert not {"poems", "stories"} & claims["words"]
    assert "legal-advice" in claims["legal"]


async def test_what_a_fallback_is_not_goes_to_its_rival(route):
    one = route(a="Technical requests", z="Non-technical requests")
    assert await best(one, "Write a function that reverses a linked list") == "a"
    assert await best(one, "Suggest a present for my aunt") == "z"


async def test_everything_else_goes_to_who_says_so_unless_the_fallback_does_too(route):
    text = "Who won the 1998 World Cup?"
    one = route(general="Everything else", code="Programming")
    assert ((await one.meaning()).heir, await best(one, text)) == ("general", "general")
    assert await best(route(a="General questions", b="Law", z="All the rest"), text) == "z"
    both = route(a="Anything else", z="General purpose assistant for all other requests")
    assert (await both.meaning()).heir == "z"
    assert await best(route(a="Programming", b="Law", z="Cooking"), text) == "z"


@pytest.mark.parametrize(
    ("description", "kind"),
    [
        ("Leaking taps, blocked drains and wobbly shelves", "home-repair"),
        ("The user pastes an article and wants the gist", "summarise"),
        ("Kestrel-9B. 64k context, one GPU. Tops the charts on algebra.", "algebra-calculus"),
        ("Alles rund um die Steuererklärung", "tax"),
    ],
)
async def test_a_description_need_not_name_its_kind(route, description, kind):
    claims = (await claimed(route(a=description, z="Other")))["a"]
    assert kind in claims
    assert len(claims) < 10


@pytest.mark.parametrize(
    ("description", "phrases"),
    [
        ("Use this when the user asks about tax", ["tax"]),
        ("Write, review and debug code", ["Write code", "review code", "debug code"]),
        ("Emails, business planning", ["Emails", "business planning"]),
        ("Sciences, except biology: physics, geology", ["Sciences", "physics", "geology"]),
        ("Code. Not for: poems, songs", ["Code"]),
        ("Non-linear equations", ["Non-linear equations"]),
    ],
)
def test_the_phrases_of_a_description(description, phrases):
    assert Prototypes([Option("a", description)]).wishes[0].phrases == phrases


async def test_an_exclusion_gives_up_a_kind(route):
    one = route(a="Programming, but not SQL", z="Everything else")
    assert {"sql", "write-code"} & (await claimed(one))["a"] == {"write-code"}
    assert await best(one, "count the orders of each customer with a left join") == "z"


async def test_the_meaning_names_overlaps_and_empty_descriptions(route):
    one = route(a="Poetry", b="Poetry and jokes", x="Our flagship 70B model", z="Anything else")
    meaning = await one.meaning()
    assert ("poems", ["a", "b"]) in [(each.kind.name, each.options) for each in meaning.overlaps]
    assert meaning.idle == ["x"]
    assert "tax" in [kind.name for kind in meaning.unclaimed]


@pytest.mark.parametrize(
    "text", [f"Put this into Dutch:\n{PASTED}", f"{PASTED}\n\nTranslate it to Dutch, please."]
)
async def test_the_task_outweighs_what_was_pasted(route, text):
    assert await best(route(a="Medicine", b="Translation", z="Other"), text) == "b"


@pytest.mark.parametrize(
    "text", ["sdfj kkjw qpzm", "#### 77 ;;", "ሰላም እንዴት ነህ ዛሬ", "ช่วยบอกวิธีทำต้มยำ", "Name a tall tree"]
)
async def test_what_fits_nothing_is_flat_or_goes_to_the_fallback(route, text):
    shares = (await rank(route(a="Programming", b="Law", c="Maths", z="Other"), text)).probabilities
    assert max(shares["a"], shares["b"], shares["c"]) < 0.5


@pytest.mark.parametrize("text", ["დღეს როგორი ამინდია თბილისში", "இன்று வானிலை எப்படி இருக்கிறது"])
async def test_the_cheap_stage_does_not_settle_a_script_that_it_cannot_read(route, text):
    one = route(
        billing="Invoices, charges and refunds",
        ship="Where is my parcel, delivery problems",
        acct="Login trouble and account settings",
        sales="Pre-sales: plans, pricing, demos",
        g="Anything off topic",
    )
    await one.prepare()
    assert max((await rank(one, text)).probabilities.values()) < 0.6


async def test_gibberish_gets_no_sure_pick_and_short_jargon_is_still_read(route):
    one = route(a="Programming", b="Medicine", z="Other")
    noise = ["xjq vvbn rtzpl", "kkrt zzpq", "fn34 gh;; wq", "plmok nijb uhv", "]]} ;;(", "Zq8Lm2"]
    shares = {text: (await rank(one, text)).probabilities for text in noise}
    assert {text: it for text, it in shares.items() if max(it["a"], it["b"]) > 0.8} == {}
    jargon = {"npm ci eacces": "a", "gcc -O2 segfault": "a", "hba1c 7.2": "b", "nsaid dose": "b"}
    assert {text: await best(one, text) for text in jargon} == jargon


@pytest.mark.parametrize("wish", ["Requests that are not in English", "Prompts written in German"])
async def test_an_instance_can_claim_other_languages(route, wish):
    one = route(a="Cooking", b=wish, z="Other")
    assert await best(one, "Wie lange muss ich die Kartoffeln kochen?") == "b"
    assert await best(one, "How long do I boil potatoes?") == "a"


async def test_the_english_model_makes_out_descriptions_in_other_languages(route):
    one = route(a="Fragen zu Tabletten und ihrer Dosierung", b="Kuchen und Brot", z="Sonstiges")
    assert await best(one, "Can I take aspirin with ibuprofen?") == "a"
    assert await best(one, "My sponge cake sinks in the oven") == "b"


async def test_examples_outweigh_the_library(route):
    ours = "sum sales by month", "count users by country", "list late orders", "find the top ten"
    examples = tuple(f"{start} {end}" for start in ("SQL to", "Write a query to") for end in ours)
    text = "SQL to average prices by shop"
    assert await best(route(a="Programming", b="Reports", z="Other"), text) == "a"
    assert await best(route(a="Programming", b=("Reports", examples), z="Other"), text) == "b"


@pytest.mark.parametrize("name", UNUSUAL)
async def test_routes_that_the_library_does_not_cover(route, name):
    one = route(**{key: description for key, (description, _) in UNUSUAL[name].items()})
    cases = [(text, key) for key, (_, texts) in UNUSUAL[name].items() for text in texts]
    assert fmean([await best(one, text) == key for text, key in cases]) >= 0.75


@pytest.mark.parametrize(
    ("text", "says_little"),
    [
        ("why is that?", True),
        ("now do the same for the other one", True),
        ("ja, mach weiter", True),
        ("sql join", False),
        ("Why is the sky blue?", False),
    ],
)
async def test_a_text_that_names_no_subject_says_little(route, text, says_little):
    assert (await rank(route(a="Programming", z="Other"), text)).says_little == says_little


@pytest.mark.parametrize(
    ("text", "apart"),
    [
        ("Shorten this:\nA line.", []),
        (PASTED, []),
        (f"Shorten this.\r\n{PASTED}\r\n", ["Shorten this."]),
        (f"Shorten this: {PASTED}", ["Shorten this:"]),
        (f"Here it is.\n{PASTED}\nShorten it.", ["Here it is. Shorten it."]),
    ],
)
def test_an_instruction_is_read_apart_from_pasted_material(text, apart):
    assert views(text)[1:] == apart


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Wie spät ist es in Tokio und wer weiß das?", True),
        ("東京は今何時ですか", True),
        ("Who is Björk Guðmundsdóttir?", False),
        ("Tell me about Los Angeles and Las Vegas.", False),
    ],
)
def test_languages(text, expected):
    assert is_foreign(text) == expected


def test_the_multilingual_model_is_suggested_only_where_it_would_help():
    german, default = ["Recht und Verträge", "Alles andere", "Code"], Embeddings(provider="local")
    assert needs_multilingual(default, german)
    assert not needs_multilingual(default, ["Law", "Cafés and restaurants", "Everything else"])
    assert not needs_multilingual(Embeddings(provider="local", model="multilingual"), german)
    assert not needs_multilingual(None, german)


async def test_the_cheap_stage_hedges_only_where_it_is_very_sure(route, monkeypatch):
    one = route(a="Programming", b="Law", c="Law", z="Other")
    await one.prepare()
    quick = one._fitting.quick

    def shares(text):
        return quick.classifier.probabilities(text, quick.encode(text))

    sure, unsure = "Why does my Python loop never end?", "Can I sue my landlord?"
    hedged = shares(sure), shares(unsure)
    monkeypatch.setattr(classifier, "_HEDGE", 0)
    assert 0.8 < hedged[0][0] < shares(sure)[0]
    assert shares(unsure).max() < 0.8
    assert hedged[1] == pytest.approx(shares(unsure))
