"""What the model calls of a plan are likely to cost."""

from msgspec import Struct

from reach_flow.store.journal import Journal
from reach_flow.store.spending import usual_usage
lazy from reach_flow.engine.context import Context


class Estimate(Struct, frozen=True, gc=False):
    """None stands for not known."""

    tokens: float | None = None
    usd: float | None = None
    is_measured: bool = False
    """From this step's earlier calls, not from the size of its prompt."""


class Estimator:
    def __init__(self, journal: Journal) -> None:
        self._usual = {
            (pattern, model): Estimate(tokens, usd, True)
            for pattern, model, tokens, usd in usual_usage(journal)
        }
        self._latest = {pattern: estimate for (pattern, _), estimate in self._usual.items()}

    def of_call(self, ctx: Context) -> Estimate:
        guess = ctx.rendered.estimate(ctx)
        if guess is None:
            return self.of_pattern(ctx.visit.pattern)
        return self._usual.get((ctx.visit.pattern, guess.model)) or Estimate(
            guess.input_tokens + guess.output_tokens, guess.usd
        )

    def of_pattern(self, pattern: str) -> Estimate:
        return self._latest.get(pattern, Estimate())
