"""What `tune` changes in a route."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from apisix_system_one.conversation.text import human_text

from ..console import plain
from ..evaluation.offline import with_options

if TYPE_CHECKING:
    from apisix_system_one.route.base import FieldPath
    from apisix_system_one.route.router_conf import RouterConf

MAX_EXAMPLES = 64  # of one instance, in the route's schema
_EXAMPLE_CHARS = 1000

# In a route file these would stand for the value of a variable or a secret.
_REFERENCE = re.compile(r"\$(?=\{\{|env://|secret://)", re.IGNORECASE)
_NONCHARACTERS = re.compile("[\ufdd0-\ufdef\ufffe\uffff]")


@dataclass
class Changes:
    drafted: dict[str, list[str]] = field(default_factory=dict)
    """Model-written examples to add, by instance."""
    learnt: dict[str, list[str]] = field(default_factory=dict)
    """Labelled prompts to add, by instance."""
    temperature: float | None = None
    threshold: float | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """Further fields of `system_one_opts`, as they are written."""

    def settings(self) -> dict[FieldPath, Any]:
        """All that is set below `system_one_opts`."""
        given: dict[FieldPath, Any] = {
            ("embeddings", "temperature"): self.temperature,
            ("threshold",): self.threshold,
            **{(name,): value for name, value in self.options.items()},
        }
        return {path: value for path, value in given.items() if value is not None}

    def added(self, instance: str) -> list[str]:
        return self.drafted.get(instance, []) + self.learnt.get(instance, [])

    def applied_to(self, conf: RouterConf) -> RouterConf:
        instances = [
            each.model_copy(update={"examples": (each.examples or []) + added})
            if (added := self.added(each.name))
            else each
            for each in conf.instances
        ]
        conf = conf.model_copy(update={"instances": instances})
        if self.temperature is not None and (embeddings := conf.system_one_opts.embeddings):
            embeddings = embeddings.model_copy(update={"temperature": self.temperature})
            conf = with_options(conf, embeddings=embeddings)
        return conf if self.threshold is None else with_options(conf, threshold=self.threshold)


def as_example(prompt: str, conf: RouterConf) -> str:
    """The words that would be ranked, as inert text. Empty if there are none."""
    text = plain(_NONCHARACTERS.sub("", prompt).replace("\r\n", "\n"))
    text = human_text(text, conf.system_one_opts.ignore_tags, _EXAMPLE_CHARS)
    return _REFERENCE.sub("$ ", text)
