"""One thing that ends otherwise with a patch than without it."""

from greenloop.core.value import Value
from greenloop.core.words import headline, where_they_differ

RAISES = "raises "
_LONGEST = 200


class Function(Value):
    function: str
    path: str
    line: int


class Difference(Function):
    call: str
    before: str  # A value, or such as `raises ValueError`.
    after: str
    pinned: bool  # A test that passes only with the patch shows this kind of difference.
    observed: str = ""  # What differs, if not the result as a whole: a part of it, or an effect.
    setup: str = ""  # The statements that come before the call.
    depth: int = 0  # So many of their `with` blocks are still open at the call.
    test: str = ""  # The test whose fixtures and imports it uses.
    raises: str = ""  # The exception with which the call ends on both sides, if any.

    @property
    def is_grave(self) -> bool:
        """Whether it is worth an agent's turn."""
        return True

    def __str__(self) -> str:
        before, after = where_they_differ(self.before, self.after, _LONGEST)
        if before.startswith(RAISES) or after.startswith(RAISES):
            was = (
                before.replace(RAISES, "raised ", 1)
                if before.startswith(RAISES)
                else f"returned {before}"
            )
            now = after if after.startswith(RAISES) else f"returns {after}"
            return self._about(f"{was}, now {now}")
        return self._about(f"was {before}, is now {after}")

    def as_a_contrast(self, other: str) -> str:
        """For a difference from code that is only thought of, which `other` names."""
        sides = where_they_differ(self.before, self.after, _LONGEST)
        first, second = (each if each.startswith(RAISES) else f"is {each}" for each in sides)
        return self._about(f"{first}, but {second} with {other}")

    def _about(self, predicate: str) -> str:
        subject = self.observed or self.call
        if self.call not in subject:
            subject = f"{self.call}: {subject}"
        sentence = f"{subject} {predicate}"
        steps = [line.strip() for line in self.setup.split("\n") if not line.startswith("from ")]
        if any(steps):
            sentence += f" (after {headline('; '.join(steps).replace(':;', ':'), _LONGEST)})"
        return sentence
