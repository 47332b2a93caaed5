"""Instances as a ranker sees them: replicas as one option, and options within groups."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .base import Option

if TYPE_CHECKING:
    from ..route.router_conf import RouterConf, RouterInstance


@dataclass(frozen=True)
class Branch:
    """One choice at the top of the hierarchy: a group, or an option that is in none."""

    name: str
    description: str
    options: tuple[Option, ...]
    is_group: bool = False
    instructions: str | None = None


@dataclass(frozen=True)
class Grouping:
    branches: tuple[Branch, ...]
    """In the order in which the file first names one of their instances."""
    option_of: dict[str, str]
    """The option that stands for each instance."""
    fallback: str = ""
    """The option that stands for the route's fallback."""

    def flat_options(self) -> list[Option]:
        """For a ranker that knows no hierarchy: each description follows its group's."""
        return [
            Option(option.name, f"{branch.description} {option.description}", option.examples)
            if branch.is_group
            else option
            for branch in self.branches
            for option in branch.options
        ]


def group_instances(conf: RouterConf) -> Grouping:
    groups = conf.system_one_opts.groups
    group_of = {name: key for key, group in groups.items() for name in group.instances}
    replicas: dict[tuple[str | None, str], list[RouterInstance]] = {}
    for instance in conf.instances:
        key = group_of.get(instance.name), instance.description.strip()
        replicas.setdefault(key, []).append(instance)

    members: dict[str, list[Option]] = {}
    option_of: dict[str, str] = {}
    for (group, description), instances in replicas.items():
        examples = dict.fromkeys(text for each in instances for text in each.examples or ())
        option = Option(instances[0].name, description, tuple(examples))
        members.setdefault(group or option.name, []).append(option)
        option_of |= {each.name: option.name for each in instances}

    branches = tuple(
        Branch(name, groups[name].description, tuple(options), True, groups[name].instructions)
        if name in groups
        else Branch(name, options[0].description, tuple(options))
        for name, options in members.items()
    )
    return Grouping(branches, option_of, option_of[conf.fallback])
