# Ordinary habits of programs that can mislead a quick check. Each is a small project that passes.
# No two share a file, so that random projects can mix them.
#
# An edit is [path, old, new]. With a null `old` it creates the file, and with a null `new` it
# removes it. Plain pytest is red after each edit in `breaks`, and green after each in `keeps`.
# `options` go into addopts. `in_one_process` marks those that pytest-xdist would make unsteady.
# What is `unseen` shows only in a whole run, and has its tests in tests/unseen.

a module that is named like a test:
  files:
    trial/__init__.py: ""
    trial/price_test.py: "DISCOUNT = 10\n"
    trial/offers.py: |
      from trial.price_test import DISCOUNT

      def offer(price):
          return price - DISCOUNT
    tests/test_offers.py: |
      from trial import offers

      def test_offer():
          assert offers.offer(30) == 20
  breaks:
    - [trial/price_test.py, "10", "15"]
    - [trial/price_test.py, "10", null]

doctests in prose:
  options: --doctest-glob=*.md
  files:
    guide/start.md: ">>> 2 * 3\n6\n"
  breaks:
    - [guide/more.md, null, ">>> 2 * 4\n6\n"]
    - [guide/start.md, "6", "7"]

an ignored file that is looked for:
  files:
    local/.gitignore: "*.cfg\n"
    local/site_settings.py: |
      from pathlib import Path

      def colour():
          override = Path(__file__).with_name("mine.cfg")
          return override.read_text() if override.is_file() else "blue"
    tests/test_site_settings.py: |
      from local.site_settings import colour

      def test_colour():
          assert colour() == "blue"
  breaks:
    - [local/mine.cfg, null, red]

a folder that is listed:
  files:
    themes/.gitignore: "draft*\n"
    themes/dark.md: "Dark.\n"
    tests/test_themes.py: |
      import glob

      def test_themes():
          assert len(glob.glob("themes/*.md")) == 1
  breaks:
    - [themes/light.md, null, "Light.\n"]
    - [themes/draft.md, null, "Draft.\n"]
    - [themes/dark.md, Dark, null]

code that parses and does not compile:
  files:
    spare.py: |
      def used():
          return 1

      def unused(value):
          return value
    tests/test_spare.py: |
      import spare

      def test_used():
          assert spare.used() == 1
  breaks:
    - [spare.py, return value, return await value]
    - [spare.py, return value, break]
    - [spare.py, return value, nonlocal other]

two test files of one name:
  files:
    tests/fast/test_twin.py: "def test_fast():\n    assert True\n"
  breaks:
    - [tests/slow/test_twin.py, null, "def test_slow():\n    assert True\n"]

a path that a sibling sets up:
  files:
    vendored/tucked_away.py: "SIZE = 4\n"
    tests/test_path_1.py: |
      import sys

      sys.path.append("vendored")

      def test_first():
          assert True
    tests/test_path_2.py: |
      import tucked_away

      def test_size():
          assert tucked_away.SIZE == 4
  breaks:
    - [tests/test_path_1.py, '"vendored"', '"elsewhere"']
  keeps:
    - [tests/test_path_2.py, "def test_size", "def test_more():\n    assert True\n\ndef test_size"]

an import that registers something:
  files:
    kinds/__init__.py: "KNOWN = []\n"
    kinds/square.py: "import kinds\n\nkinds.KNOWN.append('square')\n"
    tests/test_kinds_1.py: "import kinds.square\n\ndef test_nothing():\n    assert True\n"
    tests/test_kinds_2.py: "import kinds\n\ndef test_known():\n    assert kinds.KNOWN\n"
  breaks:
    - [tests/test_kinds_1.py, "import kinds.square\n", "import kinds\n"]

a cache behind a flag:
  files:
    tariffs.py: |
      def fetch():
          return {"day": 30, "night": 10}

      class Tariffs:
          is_ready = False

          def prepare(self):
              if not self.is_ready:
                  self.table = fetch()
                  self.is_ready = True

          def at(self, time):
              self.prepare()
              return self.table[time]

      TARIFFS = Tariffs()
    tests/test_tariffs.py: |
      from tariffs import TARIFFS

      def test_day():
          assert TARIFFS.at("day") == 30

      def test_night():
          assert TARIFFS.at("night") == 10
  breaks:
    - [tariffs.py, '"night": 10', '"night": 11']

a child process at collection:
  files:
    stamp.py: |
      def stamp():
          return 7

      print(stamp())
    tests/test_stamp.py: |
      import subprocess
      import sys

      PRINTED = subprocess.run([sys.executable, "stamp.py"], capture_output=True).stdout

      def test_stamp():
          assert int(PRINTED) == 7
  breaks:
    - [stamp.py, "7", "8"]

a pool of processes that tests share:
  files:
    squares.py: |
      import functools
      from concurrent.futures import ProcessPoolExecutor

      @functools.cache
      def pool():
          return ProcessPoolExecutor(1)

      def square(n):
          return n * n

      def far_away(n):
          return pool().submit(square, n).result()
    tests/test_squares.py: |
      from squares import far_away

      def test_two():
          assert far_away(2) == 4

      def test_three():
          assert far_away(3) == 9
  breaks:
    - [squares.py, n * n, n + n]

a thread that tests share:
  files:
    errands.py: |
      import functools
      from concurrent.futures import ThreadPoolExecutor

      @functools.cache
      def helper():
          return ThreadPoolExecutor(1)

      def double(n):
          return n * 2

      def send(n):
          return helper().submit(double, n).result()
    tests/test_errands.py: |
      from errands import send

      def test_two():
          assert send(2) == 4

      def test_three():
          assert send(3) == 6
  breaks:
    - [errands.py, n * 2, n + 2]

work in a hook between tests:
  files:
    audit.py: "def is_in_order():\n    return True\n"
    tests/audited/conftest.py: |
      import pytest

      import audit

      @pytest.hookimpl(hookwrapper=True)
      def pytest_runtest_makereport(call):
          report = (yield).get_result()
          if call.when == "teardown" and not audit.is_in_order():
              report.outcome, report.longrepr = "failed", "not in order"
    tests/audited/test_audited.py: "def test_audited():\n    assert True\n"
  breaks:
    - [audit.py, "True", "False"]

the teardown of a shared fixture:
  in_one_process: true
  files:
    doors.py: "def close():\n    return 'closed'\n"
    tests/test_doors.py: |
      import pytest

      import doors

      @pytest.fixture(scope="module")
      def door():
          yield
          assert doors.close() == "closed"

      def test_in(door):
          assert True

      def test_out(door):
          assert True
  breaks:
    - [doors.py, "'closed'", "'ajar'"]

an import hook that rewrites bodies:
  files:
    metres.py: "def length():\n    return 'UNIT' * 2\n"
    tests/rewritten/conftest.py: |
      import importlib.util
      import sys
      from importlib.machinery import SourceFileLoader

      class Rewriting(SourceFileLoader):
          def get_code(self, name):
              return compile(self.get_source(name).replace("UNIT", "m"), self.path, "exec")

      class Finder:
          def find_spec(self, name, path=None, target=None):
              if name == "metres":
                  file = __file__.partition("tests/rewritten")[0] + "metres.py"
                  return importlib.util.spec_from_loader(name, Rewriting(name, file))

      sys.meta_path.insert(0, Finder())
    tests/rewritten/test_metres.py: |
      import metres

      def test_length():
          assert metres.length() == "mm"
  breaks:
    - [metres.py, "'UNIT' *", "'UNIT' + 'x' *"]
  keeps:
    - [metres.py, "* 2", "* (1 + 1)"]

a generator that is made at import:
  files:
    tickets.py: |
      def count():
          while True:
              yield 100

      TICKETS = count()
    tests/test_tickets.py: |
      from tickets import TICKETS

      def test_ticket():
          assert next(TICKETS) == 100
  breaks:
    - [tickets.py, "100", "101"]

a test that skips without its neighbour:
  in_one_process: true
  files:
    tills.py: "def opens():\n    return True\n\ndef total():\n    return 12\n"
    tests/test_tills.py: |
      import pytest

      import tills

      PASSED = []

      def test_opens():
          assert tills.opens()
          PASSED.append("opens")

      def test_total():
          if not PASSED:
              pytest.skip("it does not open")
          assert tills.total() == 12
  breaks:
    - [tills.py, "12", "13"]

a hook that judges the session:
  in_one_process: true
  files:
    handles.py: "HELD = []\n\ndef use():\n    return 1\n"
    tests/judged/conftest.py: |
      import handles

      def pytest_sessionfinish(session):
          if handles.HELD:
              session.exitstatus = 1
    tests/judged/test_handles.py: |
      import handles

      def test_use():
          assert handles.use() == 1
  breaks:
    - [handles.py, "    return 1", "    HELD.append(1)\n    return 1"]

a warning as pytest ends:
  in_one_process: true
  options: -W error::pytest.PytestUnraisableExceptionWarning
  files:
    rings.py: |
      import gc

      class Ring:
          def __del__(self):
              raise OSError("never closed")

      def make():
          gc.disable()
          ring = []
          ring.append(ring)
          return True
    tests/test_rings.py: |
      import rings

      def test_make():
          assert rings.make()
  breaks:
    - [rings.py, "ring = []", "ring = [Ring()]"]

a file that an earlier run has left:
  files:
    exports.py: |
      from pathlib import Path

      def export():
          Path(".export_cache").mkdir(exist_ok=True)
          Path(".export_cache/rows").write_text("a")
          Path("rows.out").write_text("b")
    tests/test_exports.py: |
      from pathlib import Path

      import exports

      def test_export():
          exports.export()
          assert Path(".export_cache/rows").read_text() + Path("rows.out").read_text() == "ab"
  breaks:
    - [exports.py, rows.out, other.out]
    - [exports.py, cache/rows, cache/other]

a temporary file that is made at import:
  files:
    ledger.py: |
      import atexit
      import os
      import tempfile

      FILE = tempfile.NamedTemporaryFile(delete=False).name
      atexit.register(os.unlink, FILE)

      def note():
          with open(FILE, "a") as file:
              file.write("x")
          return os.path.getsize(FILE) + 0
    tests/test_ledger.py: |
      import ledger

      def test_note():
          assert ledger.note() == 1
  keeps:
    - [ledger.py, "+ 0", "- 0"]

a variable of the environment:
  files:
    greenloop.toml: "env_file = 'tests.env'\n"
    tests.env: "SPEED=3\n"
    tests/test_speed.py: |
      import os

      def test_speed():
          assert os.environ["SPEED"] == "3"
  breaks:
    - [tests.env, "3", "4"]

pytest-django:
  in_one_process: true
  options: -p django --ds=site_for_tests
  files:
    site_for_tests.py: |
      SECRET_KEY = "-"
      INSTALLED_APPS = ["shelf"]
      DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
    shelf/__init__.py: ""
    shelf/models.py: |
      from django.db import models

      class Book(models.Model):
          pages = models.IntegerField(primary_key=True)

          def leaves(self):
              return self.pages // 2
    shelf/migrations/__init__.py: ""
    shelf/migrations/0001_books.py: |
      from django.db import migrations, models

      def stock(apps, editor):
          apps.get_model("shelf", "Book").objects.create(pages=40)

      class Migration(migrations.Migration):
          operations = [
              migrations.CreateModel("Book", [("pages", models.IntegerField(primary_key=True))]),
              migrations.RunPython(stock),
          ]
    tests/test_books.py: |
      from shelf.models import Book

      def test_leaves_of_a_new_book(transactional_db):
          assert Book.objects.create(pages=6).leaves() == 3

      def test_stock(db):
          assert Book.objects.get().leaves() == 20
  breaks:
    - [shelf/migrations/0001_books.py, pages=40, pages=44]
  keeps:
    - [shelf/models.py, "// 2", ">> 1"]

pytest-asyncio:
  options: -p asyncio --asyncio-mode=auto
  files:
    pings.py: |
      import asyncio

      async def answer():
          await asyncio.sleep(0)
          return "pong"

      async def ping():
          return await asyncio.create_task(answer())
    tests/test_pings.py: |
      from pings import ping

      async def test_ping():
          assert await ping() == "pong"
  breaks:
    - [pings.py, '"pong"', '"pang"']
    - [pings.py, "return await", "return"]

syrupy:
  in_one_process: true
  options: -p syrupy
  files:
    faces.py: "def front():\n    return 1\n\ndef back():\n    return 2\n"
    tests/test_faces.py: |
      import faces

      def test_back(snapshot):
          assert faces.back() == snapshot

      def test_front(snapshot):
          assert faces.front() == snapshot
    tests/__snapshots__/test_faces.ambr: |
      # serializer version: 1
      # name: test_back
        2
      # ---
      # name: test_front
        1
      # ---
  breaks:
    - [faces.py, return 2, return 3]
    - [tests/test_faces.py, "assert faces.back() == snapshot", "assert faces.back()"]
  keeps:
    - [faces.py, return 1, return 0 + 1]

pytest-cov:
  options: -p pytest_cov --cov=covered --cov-fail-under=100
  files:
    covered/__init__.py: |
      def sign(n):
          if n < 0:
              return -1
          return 1
    tests/test_covered.py: |
      from covered import sign

      def test_below():
          assert sign(-5) == -1

      def test_above():
          assert sign(5) == 1
  breaks:
    - [covered/__init__.py, "    if n < 0:", "    if n == 0:\n        return 0\n    if n < 0:"]
    - [tests/test_covered.py, "sign(-5) == -1", "sign(6) == 1"]

pytest-order:
  in_one_process: true
  options: -p pytest_order
  files:
    lamps.py: |
      LIT = []

      def light():
          LIT.append(1)

      def count():
          return len(LIT)
    tests/test_lamps.py: |
      import pytest

      import lamps

      @pytest.mark.order(2)
      def test_a_lit():
          lamps.light()
          assert lamps.count() == 1

      @pytest.mark.order(1)
      def test_b_dark():
          assert lamps.count() == 0
  breaks:
    - [tests/test_lamps.py, order(1), order(3)]
  keeps:
    - [lamps.py, len(LIT), sum(LIT)]

pytest-xdist:
  options: -p xdist -n 2
  files:
    halves.py: "def half(n):\n    return n // 2\n"
    tests/test_halves.py: |
      from halves import half

      def test_half(worker_id):
          assert half(8) == 4
  breaks:
    - [halves.py, // 2, // 3]

a value that one test leaves for another:
  unseen: true
  in_one_process: true
  files:
    fares.py: "def fare():\n    return 3\n"
    tests/unseen/test_a_fare.py: |
      import os

      import fares

      def test_publish():
          os.environ["FARE"] = str(fares.fare())
    tests/unseen/test_b_fare.py: |
      import os

      def test_read():
          assert os.environ.get("FARE", "3") == "3"
  breaks:
    - [fares.py, "3", "4"]
  keeps:
    - [fares.py, "3", "1 + 2"]

a library's state that the code changes:
  unseen: true
  in_one_process: true
  files:
    ratios.py: |
      import decimal

      def third():
          with decimal.localcontext() as context:
              context.prec = 2
              return str(decimal.Decimal(1) / 3)
    tests/unseen/test_a_ratio.py: |
      import ratios

      def test_third():
          assert ratios.third() == "0.33"
    tests/unseen/test_b_ratio.py: |
      from decimal import Decimal

      def test_sum():
          assert Decimal("100.25") + 1 == Decimal("101.25")
  breaks:
    - [ratios.py, "with decimal.localcontext() as context:", "if context := decimal.getcontext():"]
  keeps:
    - [ratios.py, "(1) / 3", "(2) / 6"]

a file outside the project:
  unseen: true
  files:
    ../outside/quota.txt: "5"
    tests/unseen/test_quota.py: |
      import os
      from pathlib import Path

      def test_quota():
          assert Path(os.environ["OUTSIDE"], "quota.txt").read_text() == "5"
  breaks:
    - [../outside/quota.txt, "5", "6"]
    - [../outside/quota.txt, "5", null]

a submodule:
  submodule: vendor
  files:
    vendor/metric.py: "def metres(kilometres):\n    return kilometres * 1000\n"
    tests/test_metric.py: |
      from vendor.metric import metres

      def test_metres():
          assert metres(2) == 2000
  breaks:
    - [vendor/metric.py, "1000", "100"]
  keeps:
    - [vendor/metric.py, "kilometres * 1000", "1000 * kilometres"]

generated code that git ignores:
  files:
    wire/.gitignore: "*_pb.py\n"
    wire/orders_pb.py: "FIELDS = ['id', 'total']\n"
    tests/test_wire.py: |
      from wire.orders_pb import FIELDS

      def test_fields():
          assert "total" in FIELDS
  breaks:
    - [wire/orders_pb.py, total, sum]
  keeps:
    - [wire/orders_pb.py, "'id'", "'id', 'day'"]

code that is generated when it is older than its source:
  in_one_process: true
  files:
    grammar/.gitignore: "built.py\n"
    grammar/built.py: "WORDS = ['if', 'else']\n"
    grammar/words.txt: "if else\n"
    grammar/__init__.py: |
      from pathlib import Path

      source, built = (Path(__file__).with_name(name) for name in ("words.txt", "built.py"))
      if source.stat().st_mtime_ns > built.stat().st_mtime_ns:
          built.write_text(f"WORDS = {source.read_text().split()}\n")
    tests/test_grammar.py: |
      from grammar.built import WORDS

      def test_words():
          assert "else" in WORDS
  breaks:
    - [grammar/words.txt, else, otherwise]
  keeps:
    - [grammar/words.txt, if, if while]
