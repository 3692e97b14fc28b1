# Changes to one small project, each with the outcome that it earns and words from its verdict.
# An edit is [path, old, new]. With a null `old` it creates the file; with a null `new` it removes it.

project:
  README.md: "# Shop\n"
  pyproject.toml: |
    [project]
    name = "shop"
    version = "1.0"

    [tool.ruff.lint]
    select = ["F"]
  static/site.css: "h1 {}\n"
  static/cart.js: "export const size = 1;\n"
  greeting.txt: "Hello\n"
  billing.py: "def charge():\n    return 1\n"
  cli.py: "import billing\n\nprint(billing.charge())\n"
  tools.py: "from math import floor\n\nround_down = floor\n"
  shop.py: |
    import functools
    from math import floor as round_down

    __version__ = "1.0"
    RULES = {
        "half": lambda n: n / 2,
        "none": lambda n: n,
    }

    @functools.cache
    def total(n):
        timeout = 2
        return round_down(n * timeout)

    def refund(n):
        return n

    def forgotten():
        return 0

    def greet():
        with open("greeting.txt") as file:
            return file.read()
  test_shop.py: |
    import shop

    def test_total():
        assert shop.total(2) == 4
        assert shop.RULES["half"](4) == 2

    def test_greet():
        assert shop.greet().startswith("H")

changes:
  prose, CI files and style sheets:
    edits:
      - [README.md, Shop, A shop]
      - [.github/workflows/ci.yml, null, "on: push\n"]
      - [static/site.css, h1, h2]
    outcome: passed
    says: No check covers .github/workflows/ci.yml, README.md, static/site.css
  a new version:
    edits: [[pyproject.toml, "1.0", "1.1"], [shop.py, '"1.0"', '"1.1"']]
    outcome: passed
  a comment and a docstring:
    edits: [[shop.py, "def refund(n):\n", "def refund(n):  # In full.\n    'Gives back.'\n"]]
    outcome: passed
  dead code is removed:
    edits: [[shop.py, "def forgotten():\n    return 0\n", ""]]
    outcome: passed
    says: "Public names that are gone: shop.forgotten"
  a new test that passes:
    edits: [[test_more.py, null, "import shop\n\ndef test_refund():\n    assert shop.refund(1)\n"]]
    outcome: passed
  a cache is taken off a tested function:
    edits: [[shop.py, "@functools.cache\n", ""], [shop.py, "import functools\n", ""]]
    outcome: verified
  a tested module imports a name from elsewhere:
    edits: [[shop.py, from math import floor as round_down, from tools import round_down]]
    outcome: verified
  a file that a test reads:
    edits: [[greeting.txt, Hello, Hi]]
    outcome: verified
  a branch that no test takes:
    edits: [[shop.py, "    timeout = 2\n", "    if n < 0:\n        return 0\n    timeout = 2\n"]]
    outcome: verified
    says: 1 of 2 changed lines ran
  a module that nothing imports, with a name that a test uses:
    edits: [[limits.py, null, "timeout = 1 / 0\n"]]
    outcome: unproven
    says: the top level of limits.py
  a comment on a tested line beside an untested change:
    edits: [[shop.py, "timeout = 2", "timeout = 2  # Twice."], [shop.py, "return n\n", "return n / 0\n"]]
    outcome: unproven
    says: refund (shop.py:15)
  a tested change beside an untested function:
    edits: [[shop.py, "n * timeout", "timeout * n"], [shop.py, "def refund", "def fee():\n    return 1\n\ndef refund"]]
    outcome: unproven
    says: fee (shop.py:15)
  a lambda that no test calls:
    edits: [[shop.py, "lambda n: n,", "lambda n: n / 0,"]]
    outcome: unproven
    says: the lambda (shop.py:7)
  a module is removed that untested code imports:
    edits: [[billing.py, charge, null], [shop.py, "import functools", "# A shop.\nimport functools"]]
    outcome: unproven
    says: billing, which cli.py still uses
  a name is removed that untested code uses:
    edits: [[billing.py, "def charge():\n    return 1\n", "# Nothing.\n"]]
    outcome: unproven
    says: billing.charge, which cli.py still uses
  another language that no check covers:
    edits: [[static/cart.js, "1", "2"], [shop.py, "n * timeout", "timeout * n"]]
    outcome: unproven
    says: static/cart.js
  pytest exits with a failure, though no test fails:
    edits: [[shop.py, "    timeout = 2\n", "    __import__('atexit').register(__import__('signal').raise_signal, 15)\n    timeout = 2\n"]]
    outcome: failed
    says: though no test fails
  a stricter setting:
    edits: [[pyproject.toml, "[tool.ruff.lint]", "[tool.pytest.ini_options]\naddopts = '--strict-markers'\n\n[tool.ruff.lint]"]]
    outcome: passed
    notes: changes the checks' own settings
  a setting that hides a new finding:
    edits: [[pyproject.toml, '["F"]', '["F821"]'], [shop.py, "import functools", "import functools\nimport os"]]
    outcome: rejected
    consent: [settings]
  a suppression with a code, on a new line:
    edits: [[shop.py, "import functools", "import functools\nimport os  # noqa: F401"]]
    outcome: verified
    notes: suppresses F401 on a line that it adds
  a bare suppression:
    edits: [[shop.py, "import functools", "import functools\nimport os  # noqa"]]
    outcome: rejected
    consent: [suppression]
