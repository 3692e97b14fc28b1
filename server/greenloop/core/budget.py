"""A run's limits, and what it has spent of them."""

from greenloop.core.errors import Action, BudgetSpent
from greenloop.core.value import Value


class Limits(Value):
    retries: int
    replans: int
    iters: int
    seconds: float
    tokens: int
    dollars: float


class Usage(Value):
    input_tokens: int = 0  # with those written to and read from the cache
    cached_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0  # an estimate
    unpriced: bool = False  # some tokens went to a model with no known price

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            dollars=self.dollars + other.dollars,
            unpriced=self.unpriced or other.unpriced,
        )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __str__(self) -> str:
        if self.unpriced and not self.dollars:
            return f"{self.tokens:,} tokens, price unknown"
        about = "at least" if self.unpriced else "about"
        return f"{self.tokens:,} tokens, {about} ${self.dollars:.2f}"


SMALLEST_USEFUL_REPLY = 1024


def affordable_reply(limits: Limits, spent: Usage, next_input: Usage, per_token: float) -> int:
    """How many tokens the next reply may have, so that a cap holds before it is crossed."""
    committed = spent + next_input
    room = limits.tokens - committed.tokens
    if room < SMALLEST_USEFUL_REPLY:
        raise BudgetSpent(f"The limit of {limits.tokens:,} tokens (max_tokens) is reached.")
    if per_token:
        room = min(room, int((limits.dollars - committed.dollars) / per_token))
        if room < SMALLEST_USEFUL_REPLY:
            message = f"The limit of ${limits.dollars:.2f} (max_cost) is reached."
            raise BudgetSpent(message, Action.RAISE_COST_LIMIT)
    return room
