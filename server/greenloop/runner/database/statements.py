"""Reads the tests' SQL for what reaches beyond the database that they are connected to.

Such a statement gets the names of the copies, or is refused. This guards against accidents. It
cannot bind a superuser who means harm, since a function may do anything.
"""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import regex

MAY_MATTER = regex.compile(
    rb"(?i)database|pg_terminate_backend|dblink"
    rb"|\b(role|user|group|tablespace|system|subscription|server|owned|grant|revoke|copy)\b"
)
_TOKEN = regex.compile(
    r"""(?P<comment>--[^\r\n]*+|(?P<block>/\*(?:(?&block)|(?!\*/).)*+\*/))
    |[eE]'(?:[^'\\]++|\\.|'')*+' | '(?:[^']++|'')*+' | "(?:[^"]++|"")*+"
    |(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag) | [\w$\x80-\U0010ffff]++ | \S""",
    regex.VERBOSE | regex.DOTALL,
)
_OF_THE_SERVER = "role|user(?! mapping)|group|tablespace|system|subscription|server|owned"
_CHANGES_THE_SERVER = regex.compile(
    rf"(create|alter|drop|reassign) ({_OF_THE_SERVER})\b|(grant|revoke) (?!.* on )"
    r"|copy .* (program|to) ''|.*\bdblink\w* \("
)
_IN_A_BODY = regex.compile(rf"(?i)\b(create|alter|drop)\s+({_OF_THE_SERVER}|database)\b|dblink")


class Token(NamedTuple):
    text: str
    start: int
    end: int

    @property
    def word(self) -> str:
        """A keyword in lower case. All strings are alike."""
        return "''" if self.text.endswith(("'", "$")) else self.text.lower()

    @property
    def name(self) -> str:
        quote = self.text[0]
        return self.text[1:-1].replace(2 * quote, quote) if quote in "'\"" else self.text.lower()


class Mention(NamedTuple):
    token: Token
    use: Literal["create", "drop", "use"]


def quoted(name: str, quote: str = '"') -> str:
    return quote + name.replace(quote, 2 * quote) + quote


def statements_in(sql: str) -> list[list[Token]]:
    statements: list[list[Token]] = [[]]
    for match in _TOKEN.finditer(sql):
        if match[0] == ";":
            statements.append([])
        elif not match["comment"]:
            statements[-1].append(Token(match[0], *match.span()))
    return [each for each in statements if each]


def changes_the_server(statement: list[Token]) -> bool:
    words = [token.word for token in statement]
    if words[0] == "do" or (words[0] == "create" and {"function", "procedure"} & {*words[:4]}):
        bodies = " ".join(token.text for token in statement)
        if "current_database" in bodies.lower():  # That is how a migration names its own.
            bodies = regex.sub(r"(?i)alter\s+database", "", bodies)
        return _IN_A_BODY.search(bodies) is not None
    is_for_one_database = words[0] == "alter" and words[3:5] == ["in", "database"]
    return not is_for_one_database and _CHANGES_THE_SERVER.match(" ".join(words)) is not None


def databases_in(statement: list[Token]) -> Iterator[Mention]:
    """The databases that a statement names, and what it does with each."""
    words = [token.word for token in statement]
    verb, is_about_one = words[0], words[1:2] == ["database"]
    for at, token in enumerate(statement):
        before = words[max(at - 2, 0) : at]
        if is_about_one and verb == "drop":
            if at == (4 if words[2:4] == ["if", "exists"] else 2):
                yield Mention(token, "drop")
        elif is_about_one and at == 2:
            yield Mention(token, "create" if verb == "create" else "use")
        elif is_about_one and before == ["rename", "to"]:
            yield Mention(token, "create")
        elif is_about_one and at > 3 and verb == "create":
            is_a_template = before[1] == "template" or before == ["template", "="]
            if is_a_template and token.name not in ("=", "default", "template0", "template1"):
                yield Mention(token, "use")
        elif verb in ("alter", "comment", "grant", "revoke", "security"):
            start = at
            while words[start - 1] == "," and start > 2:  # It may be one of a list.
                start -= 2
            if words[max(start - 2, 0) : start] in (["on", "database"], ["in", "database"]):
                yield Mention(token, "use")


def as_seen_by_tests(statement: list[Token], copies: Mapping[str, str]) -> dict[Token, str]:
    """Makes the catalogue show each copy under the name that it stands for, as replacements."""
    words = [token.word for token in statement]
    if "current_database" in words:
        return {}
    if "pg_stat_activity" in words and "pg_terminate_backend" in words:
        # Tests do this before they drop a database. The user's own sessions must be spared.
        ends = (token for token in statement if token.word == "pg_terminate_backend")
        return dict.fromkeys(ends, "num_nonnulls")
    if "pg_database" not in words or not copies:
        return {}
    cases = " ".join(
        "when {1} then {0} when {0} then null".format(quoted(name, "'"), quoted(copy, "'"))
        for name, copy in copies.items()
    )
    replacements = {}
    for at in (at for at, token in enumerate(statement) if token.name == "datname"):
        first = at
        while words[first - 1] == ".":
            first -= 2
        column = "".join(token.text for token in statement[first : at + 1])
        whole = Token(column, statement[first].start, statement[at].end)
        replacements[whole] = f"case {column} {cases} else {column} end"
    return replacements


def replaced(sql: str, replacements: Mapping[Token, str]) -> str:
    for token in sorted(replacements, key=lambda each: -each.start):
        sql = sql[: token.start] + replacements[token] + sql[token.end :]
    return sql
