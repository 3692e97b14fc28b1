"""Masks secret values in text: whole or in pieces, however they are quoted, cut or wrapped.

pytest and the project's own code cut values before we see them, so a whole value cannot be what is
looked for. Any `_PIECE` characters in a row are.
"""

import base64
import bisect
import functools
import html
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import quote, quote_plus

from greenloop.workspace.secrets.formats import Secret, secrets_of_environment
from greenloop.workspace.secrets.names import PRIVATE_KEY, TOKEN, random_words

REDACTED = "[redacted]"

_PIECE = 8
_SHORTEST = 4
_SHORTEST_WORD = 6  # Under a plain key, a value such as "info" or "admin" is only a setting.
_LONGEST_WORD = 11  # A piece that is a word or two, such as "password", gives nothing away.
# What quoting, wrapping and a diff put into a value. Both sides are compared without it.
_FILLER = re.compile(r"((?:\n(?:E )? *[-+] |\n[-+ ]*b'|\\[nrt]|%20|[\s'\"\\])+)")
_CUT = re.compile(r"\n?\[?(?:…|\.\.\.)\]?\n?")
# In numbered source, a piece may reach by chance into the number before or after it.
_LINE_NUMBER = re.compile(r"^\d{1,5}\t|\n\d{1,5}\Z", re.MULTILINE)
_EDGES = re.compile(r"^[\W_]+|[\W_]+$")
_EVERYDAY = re.compile(
    r"(?:[\W_]|127\.0\.0\.1|0\.0\.0\.0|localhost|true|false|none|null|default|development|testing"
    r"|production|staging|enabled|disabled|warning|critical|utf-?8|https?|redis|sqlite|memory"
    r"|postgres(?:ql)?)*+(?P<number>\d{1,5}(?:\W\d\d?){0,2})?\W*",
    re.IGNORECASE,
)

Span = tuple[int, int]


class Redactor:
    def __init__(
        self,
        environments: Iterable[Mapping[str, str]],
        of_files: Callable[[], frozenset[Secret]] = frozenset,
        is_public: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """`is_public` says whether some text stands in a file that a model may read anyway."""
        self._environments = [dict(env) for env in environments]
        self._of_files, self._is_public = of_files, is_public
        # Nothing is read until there is something to mask, so a green start pays nothing.
        self._index_with = functools.lru_cache(maxsize=1)(self._make_index)

    def showing(self, is_public: Callable[[str], bool]) -> "Redactor":
        """The same, for a reader who may see other files."""
        return Redactor(self._environments, self._of_files, is_public)

    def __call__(self, text: str) -> str:
        """Every line stays where it is, so that line numbers still hold."""
        if len(text) < _SHORTEST:
            return text
        index = self._index_with(self._of_files())
        found = [*self._pieces(text, index), *self._short(text, index), *_shapes(text)]
        parts: list[str] = []
        done = 0
        for start, end in sorted(found):
            if start > done or not parts:
                parts += [text[done:start], REDACTED]
            parts.append("\n" * text.count("\n", max(start, done), end))
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def _make_index(self, of_files: frozenset[Secret]) -> "_Index":
        return _index_of(of_files.union(*map(secrets_of_environment, self._environments)))

    def _pieces(self, text: str, index: "_Index") -> Iterator[Span]:
        parts = _FILLER.split(text)
        dense, pieces = "".join(parts[::2]), index.pieces
        hits = [at for at in range(len(dense) - _PIECE + 1) if dense[at : at + _PIECE] in pieces]
        if not hits:
            return
        kept = list(itertools.accumulate(map(len, parts[::2])))
        dropped = [0, *itertools.accumulate(map(len, parts[1::2]))]
        for _, run in itertools.groupby(enumerate(hits), lambda pair: pair[1] - pair[0]):
            places = [at for _, at in run]
            first, last = places[0], places[-1] + _PIECE - 1
            start, end = (at + dropped[bisect.bisect_right(kept, at)] for at in (first, last))
            end += 1
            is_cut = bool(_CUT.match(text, end) or _CUT.search(text, max(start - 3, 0), start))
            whole = index.wholes.get(dense[first : last + 1])
            secrets = {whole} if whole else {pieces[dense[at : at + _PIECE]] for at in places}
            found = text[start:end] if whole else _LINE_NUMBER.sub("", text[start:end])
            if self._tells(found, secrets, is_whole=bool(whole), is_cut=is_cut):
                yield start, end

    def _short(self, text: str, index: "_Index") -> Iterator[Span]:
        """Values too short to have pieces, and the stump of any value at a cut."""
        for match in index.short.finditer(text):
            if self._tells(match[0], {index.wholes[match[0]]}, is_whole=True):
                yield match.span()
        for cut in _CUT.finditer(text):
            for length in range(_SHORTEST, _PIECE):
                head = max(cut.start() - length, 0), cut.start()
                tail = cut.end(), min(cut.end() + length, len(text))
                for (start, end), stumps in ((head, index.heads), (tail, index.tails)):
                    if text[start:end] in stumps and self._tells(text[start:end], set()):
                        yield start, end

    def _tells(
        self, found: str, secrets: set[Secret], is_whole: bool = False, is_cut: bool = False
    ) -> bool:
        """Whether masking this would keep anything from the reader, and not only be in the way."""
        credentials = [each.value for each in secrets if each.is_credential]
        core = _EDGES.sub("", found).replace(" ", "")
        is_a_password = is_whole and bool(credentials)
        if everyday := _EVERYDAY.fullmatch(found):
            is_a_pin = everyday["number"] == found or not core
            if not (is_a_password and is_a_pin):
                return False
        if core.isalpha() and not is_a_password and not random_words(found):
            is_long = len(core) >= _SHORTEST_WORD if is_whole else len(core) >= _PIECE and is_cut
            if not is_long and len(core) <= _LONGEST_WORD:
                return False
        lines = filter(None, map(str.strip, found.split("\n")))
        spellings = ((line, _EDGES.sub("", line) or line) for line in lines)
        if not all(any(map(self._is_public, each)) for each in spellings):
            return True
        # A real key stays a secret, though someone has pasted it into the code.
        keys = [key for key in credentials if random_words(key) and random_words(found)]
        return any(map(self._is_public, keys))


class _Index:
    def __init__(self, secrets: Iterable[Secret]) -> None:
        self.pieces: dict[str, Secret] = {}
        self.wholes: dict[str, Secret] = {}
        self.heads: set[str] = set()
        self.tails: set[str] = set()
        short = set()
        # Of two that share a piece, the credential comes last, and so is the one that is kept.
        for secret in sorted(secrets, key=lambda each: (each.is_credential, each.value)):
            for form in _forms(secret):
                dense = _FILLER.sub("", form)
                if len(dense) >= _PIECE:
                    pieces = (dense[at : at + _PIECE] for at in range(len(dense) - _PIECE + 1))
                    self.pieces.update(dict.fromkeys(pieces, secret))
                    self.wholes[dense] = secret
                elif len(form) >= _SHORTEST:
                    short.add(form)
                    self.wholes[form] = secret
                self.heads.update(form[:length] for length in range(_SHORTEST, _PIECE))
                self.tails.update(form[-length:] for length in range(_SHORTEST, _PIECE))
        choices = "|".join(map(re.escape, sorted(short, key=len, reverse=True))) or "(?!)"
        start = r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
        self.short = re.compile(rf"{start}(?:{choices})(?![^\W_])")


_index_of = functools.lru_cache(maxsize=4)(_Index)


def _forms(secret: Secret) -> set[str]:
    value = secret.value
    data = value.encode("utf-8", "replace")
    forms = {value, repr(value)[1:-1], repr(data)[2:-1], json.dumps(value)[1:-1]}
    forms |= {quote(data), quote(data, safe=""), quote_plus(data), html.escape(value)}
    # In a header for basic authentication it follows a name of any length.
    for skipped in range(3) if secret.is_credential or random_words(value) else ():
        length = (len(data) - skipped) // 3 * 3
        if length >= _PIECE * 3 // 4:
            forms.add(base64.b64encode(data[skipped : skipped + length]).decode())
    return forms


def _shapes(text: str) -> Iterator[Span]:
    """Of a private key only the body goes, since code that handles keys has the header in it."""
    yield from (match.span() for match in TOKEN.finditer(text))
    for block in PRIVATE_KEY.finditer(text):
        for match in re.compile(r"[A-Za-z0-9+/]{8,}=*").finditer(text, *block.span()):
            if len(match[0]) >= 40 or random_words(match[0]):
                yield match.span()
