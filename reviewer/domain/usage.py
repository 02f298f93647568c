"""Counts the tokens that model requests used, and their cost."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """The tokens and cost of one or more requests. Markers and the writer's notes store these fields by name."""

    input_tokens: int = 0  # cached ones included
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0  # what a key is billed; None when the model's price is unknown
    subscription_tokens: int = 0  # those of the above that a subscription covers

    def __add__(self, other: "Usage") -> "Usage":
        cost_usd = None
        if self.cost_usd is not None and other.cost_usd is not None:
            cost_usd = self.cost_usd + other.cost_usd
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=cost_usd,
            subscription_tokens=self.subscription_tokens + other.subscription_tokens,
        )

    @property
    def total(self) -> int:
        """The input and output tokens together."""
        return self.input_tokens + self.output_tokens
