"""Options to rank among, and a way to ask. The examples are model-written."""

from apisix_system_one.rankers.base import Option

OPTIONS = [
    Option("cooking", "Recipes, baking and cooking.", ("bake bread in the oven", "a soup recipe")),
    Option("travel", "Flights, hotels and trips.", ("book a flight", "find a hotel in Rome")),
    Option("law", "Contracts, courts and lawsuits."),
]


async def rank(ranker, text):
    return await ranker.rank(text, float("inf"))


async def best(ranker, text):
    probabilities = (await rank(ranker, text)).probabilities
    return max(probabilities, key=probabilities.get)
