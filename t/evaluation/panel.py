"""Mock instances that answer a prompt as they are told to, and can judge."""

import json
import re

from t.mocks.llm import MockLLM


def shown_to_judge(text):
    """The material of a judge's question, or None if the text is a plain prompt."""
    found = re.search(r'^\{\n "request".*^\}$', text, re.S | re.M)
    return found and json.loads(found[0])


def fair(material):
    """Full marks for an answer that says "right", and 2 for any other."""
    return json.dumps({a["id"]: 10 if "right" in a["text"] else 2 for a in material["answers"]})


class Member(MockLLM):
    def __init__(self, name):
        super().__init__(name)
        self.reply = lambda prompt: f"a poor answer, number {self.port}"
        """A function from the prompt to the answer's text, or to a status."""
        self.verdict = fair
        self.prompts = []
        self.ballots = []

    async def answer(self, request, received):
        text = (received.json.get("messages") or received.json["input"])[-1]["content"]
        material = shown_to_judge(text)
        (self.ballots if material else self.prompts).append(material or text)
        said = self.verdict(material) if material else self.reply(text)
        member = MockLLM.__new__(MockLLM)  # calls overlap, so each gets its own script
        member.__dict__ |= self.__dict__
        member.status, member.pieces = (said, []) if isinstance(said, int) else (200, [said])
        return await member.answer(request, received)
