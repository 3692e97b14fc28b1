"""What a patch changes in the behaviour of the code, as calls before and after it have shown."""

from greenloop.core.value import Value
from greenloop.core.words import count, headline, some

RAISES = "raises "
_LONGEST = 200


class Function(Value):
    function: str
    path: str
    line: int


class Compared(Function):
    calls: int


class NotCompared(Function):
    reason: str


class Difference(Function):
    call: str
    before: str  # A value, or such as `raises ValueError`.
    after: str
    pinned: bool  # A test that passes only with the patch shows this kind of difference.
    observed: str = ""  # What differs, if not the result as a whole: a part of it, or an effect.
    setup: str = ""  # The statements that come before the call.
    test: str = ""  # The test whose fixtures and imports it uses.

    def __str__(self) -> str:
        subject = self.observed or self.call
        if self.call not in subject:
            subject = f"{self.call}: {subject}"
        before, after = headline(self.before, _LONGEST), headline(self.after, _LONGEST)
        if before.startswith(RAISES) or after.startswith(RAISES):
            was = (
                before.replace(RAISES, "raised ", 1)
                if before.startswith(RAISES)
                else f"returned {before}"
            )
            now = after if after.startswith(RAISES) else f"returns {after}"
            sentence = f"{subject} {was}, now {now}"
        else:
            sentence = f"{subject} was {before}, is now {after}"
        steps = [line.strip() for line in self.setup.split("\n") if not line.startswith("from ")]
        if any(steps):
            sentence += f" (after {headline('; '.join(steps).replace(':;', ':'), _LONGEST)})"
        return sentence


class Behaviour(Value):
    compared: tuple[Compared, ...] = ()
    not_compared: tuple[NotCompared, ...] = ()
    differences: tuple[Difference, ...] = ()
    seconds: float = 0  # What the comparison has added to the proof.

    @property
    def unpinned(self) -> list[Difference]:
        return [each for each in self.differences if not each.pinned]

    @property
    def scope(self) -> list[str]:
        """How far the comparison went, in sentences. Finding nothing is no proof of sameness."""
        sentences = []
        if self.compared and not self.unpinned:
            calls = count(sum(each.calls for each in self.compared), "call")
            found = "no difference but what tests pin" if self.differences else "no difference"
            sentences.append(f"Old and new code compared: {found} in {calls}.")
        by_reason: dict[str, list[str]] = {}
        for each in self.not_compared:
            by_reason.setdefault(each.reason, []).append(each.function)
        for reason, functions in by_reason.items():
            sentences.append(f"Not compared: {some(functions)}. {reason}")
        return sentences
