"""Each rule with `only` that the request matches narrows the instances."""

from __future__ import annotations

from .step import Refusal, Situation, Step


class Only(Step):
    name = "rule"

    def is_on(self) -> bool:
        return bool(self.options.rules)

    def narrow(self, at: Situation) -> None:
        verdict = at.verdict
        for rule in verdict.rules:
            effects = []
            if rule.only is not None:
                why = f"is not allowed by rule {rule.name}"
                at.drop({name: why for name in at.candidates if name not in rule.only})
                effects.append(f"allows only {', '.join(rule.only)}")
            if rule.private:
                effects.append("keeps the text from remote rankers, shadows and logs")
            if effects:
                cause = (verdict.assumed or {}).get(rule.name)
                how = f"counts as matched ({cause})" if cause else "matches"
                self.record(at, f"{rule.name} {how}, and {' and '.join(effects)}")
        if not at.candidates:
            raise Refusal(verdict.refusal())
