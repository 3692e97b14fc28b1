"""What has been said around a run: questions, answers, and the runs that it follows."""

from greenloop.core.value import Value


class Exchange(Value):
    """What a run asked the user, and what they said."""

    question: str
    answer: str


class Place(Value):
    path: str
    line: int
    text: str  # The line itself, as we read it, and not as a model quotes it.

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}"


class Span(Value):
    """Some lines of a file, counted from 1."""

    path: str
    first: int
    last: int


class Answer(Value):
    """A model's answer to a question about the code. Only its places are checked."""

    text: str
    places: tuple[Place, ...] = ()

    def __str__(self) -> str:
        return "\n".join([self.text, *map(str, self.places)])


class EarlierRun(Value):
    """What a follow-up is told of a run before it."""

    goal: str
    ending: str
    message: str = ""
    exchanges: tuple[Exchange, ...] = ()
    diff: str = ""
    sessions: tuple[tuple[str, str], ...] = ()  # By an agent's name: where it has that in mind.
