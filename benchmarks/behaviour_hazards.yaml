# Code whose results vary by themselves. Each case is a module, the body of its test, and a rewrite
# that keeps its behaviour. The mechanical rewrites are made to its last function too.
a time stamp:
  source: |
    import time


    def stamp(text, precise=False):
        now = time.time_ns()
        if text and not precise:
            now //= 10**9
        return f"{now} {text}"
  test: assert stamp("a").endswith(" a")
  edit: ['f"{now} {text}"', 'str(now) + " " + text']
a deadline:
  source: |
    from datetime import datetime, timedelta


    def due(days, urgent=False):
        start = datetime.now()
        if urgent and days > 1:
            days = 1
        return start + timedelta(days=days)
  test: assert due(3) > due(3, urgent=True)
  edit: ["timedelta(days=days)", "timedelta(days)"]
a stopwatch:
  source: |
    import time


    def timed(count):
        began = time.perf_counter()
        total = sum(range(min(count, 1000)))
        if total and count > 0:
            total += 1
        return total, round(time.perf_counter() - began, 5)
  test: assert timed(4)[0] == 7
  edit: ["sum(range(min(count, 1000)))", "sum([n for n in range(min(count, 1000))])"]
the order of a set:
  source: |
    def tags(text, lower=True):
        if lower and text:
            text = text.lower()
        found = set(text.split())
        return list(found)
  test: assert len(tags("b a c d A")) == 4
  edit: ["set(text.split())", "{word for word in reversed(text.split())}"]
the first of a set:
  source: |
    def any_common(one, other):
        common = set(one) & set(other)
        if one and not common:
            return None
        return next(iter(common), None)
  test: assert any_common("abc", "cbd") in "bc"
  edit: ["set(one) & set(other)", "set(one).intersection(set(other))"]
a set of objects:
  source: |
    class Seat:
        def __init__(self, number):
            self.number = number


    def numbers(count):
        seats = {Seat(number) for number in range(min(count, 9))}
        if seats and count > 5:
            seats.add(Seat(-1))
        return [seat.number for seat in seats]
  test: assert sorted(numbers(3)) == [0, 1, 2]
  edit: ["{Seat(number) for number in range(min(count, 9))}", "set(map(Seat, range(min(count, 9))))"]
a die:
  source: |
    import random


    def roll(sides, twice=False):
        result = random.randint(1, sides)
        if twice and result < sides:
            result = random.randint(1, sides)
        return result
  test: assert 1 <= roll(6, twice=True) <= 6
  edit: ["    result = random.randint(1, sides)\n    if", "    result = random.choice(range(1, sides + 1)) if sides > 0 else random.randint(1, sides)\n    if"]
a shuffle:
  source: |
    import random


    def deal(cards, most=3):
        pile = list(cards)
        random.shuffle(pile)
        if most > 0 and pile:
            pile = pile[:most]
        return pile
  test: assert len(deal([1, 2, 3, 4])) == 3
  edit: ["    random.shuffle(pile)\n", "    pile = random.sample(pile, len(pile))\n"]
a token:
  source: |
    import secrets


    def token(prefix, short=False):
        tail = secrets.token_hex(8)
        if short and prefix:
            tail = tail[:1]
        return prefix + tail
  test: assert len(token("k", short=True)) == 2
  edit: ["secrets.token_hex(8)", "secrets.token_bytes(8).hex()"]
an identifier:
  source: |
    import os
    import uuid


    def record(name):
        row = {"id": str(uuid.uuid4()), "process": os.getpid()}
        if name and name.strip():
            row["name"] = name
        return row
  test: assert record("a")["name"] == "a"
  edit: ["str(uuid.uuid4())", "f'{uuid.uuid4()}'"]
a temporary file:
  source: |
    import tempfile


    def spool(text):
        with tempfile.NamedTemporaryFile("w", delete=False, encoding="utf-8") as file:
            if text and not text.endswith("\n"):
                text += "\n"
            file.write(text)
        return file.name
  test: assert spool("a")
  edit: ["file.write(text)", "print(text, end='', file=file)"]
a log that grows:
  source: |
    def note(folder, line):
        log = folder / "notes.txt"
        with log.open("a", encoding="utf-8") as file:
            if line and not line.isspace():
                file.write(line + "\n")
        return log.stat().st_size
  test: assert note(tmp_path, "abc") == 4
  edit: ["log.stat().st_size", "len(log.read_bytes())"]
a listing:
  source: |
    import os


    def fill(folder, names):
        for name in names:
            if name.isalnum() and len(name) < 20:
                (folder / name).touch()
        return [(each, os.stat(folder / each).st_mtime_ns) for each in os.listdir(folder)]
  test: assert len(fill(tmp_path, ["b", "a"])) == 2
  edit: ["os.stat(folder / each)", "(folder / each).stat()"]
a counter:
  source: |
    import itertools

    _serial = itertools.count()


    def label(kind):
        number = next(_serial)
        if kind and kind.islower():
            kind = kind.upper()
        return f"{kind}-{number}"
  test: assert label("a").startswith("A-")
  edit: ['f"{kind}-{number}"', '"-".join([kind, str(number)])']
threads:
  source: |
    from concurrent.futures import ThreadPoolExecutor, as_completed


    def lengths(words):
        with ThreadPoolExecutor(2) as pool:
            futures = [pool.submit(len, word) for word in words]
            if words and len(words) > 3:
                futures.pop()
            return [each.result() for each in as_completed(futures)]
  test: assert sorted(lengths(["a", "bb", "ccc"])) == [1, 2, 3]
  edit: ["futures.pop()", "del futures[-1]"]
