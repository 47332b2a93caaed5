"""`system_one_opts.rules`: conditions on a request, and what follows when they hold."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from .base import FieldError, Model, Name, Names, Variable


def _is_re2(pattern: str) -> str:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").partition(":")[0]
        raise FieldError((), f"is not an RE2 pattern: {cause}") from None
    return pattern


class When(Model):
    """All conditions that are given must hold."""

    variable: Variable | None = None
    """A gateway variable, such as `http_x_data_class` for the header X-Data-Class."""
    equals: Annotated[str, Field(min_length=1, max_length=1000)] | None = None
    """The value that `variable` must have."""
    text: Annotated[str, Field(min_length=1, max_length=4096), AfterValidator(_is_re2)] | None = (
        None
    )
    """An RE2 pattern that is searched for in all text of the whole conversation."""
    side_call: bool | None = None
    """Whether the request is a client's own, for a title, tags or suggestions."""
    min_tokens: Annotated[int, Field(ge=1)] | None = None
    """The least size of the request, in estimated tokens."""
    has_tools: bool | None = None
    has_images: bool | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.variable is None) != (self.equals is None):
            raise FieldError(("equals",), "and variable must be given together")
        if not self.model_dump(exclude_none=True):
            raise FieldError((), "needs a condition")
        return self


class Rule(Model):
    name: Name
    when: When
    only: Names | None = None
    """No other instance gets the request, whatever happens."""
    prefer: Name | None = None
    """This instance leads the plan, with no ranking."""
    private: bool = False
    """Keep the text from remote rankers, from shadows and from logs."""

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if self.only is None and self.prefer is None and not self.private:
            raise FieldError((), "needs only, prefer or private")
        return self
