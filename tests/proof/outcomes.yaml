# Changes to one small project, each with the outcome that it earns and words from its verdict.
# Changes of one outcome share a patch, and the verdict must account for each of them.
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
  tax.py: "def rate():\n    return 1\n"
  cli.py: "import billing, tax\n\nprint(billing.charge(), tax.rate())\n"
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
  what no test could show:
    edits:
      # Prose, CI files and style sheets.
      - [README.md, Shop, A shop]
      - [.github/workflows/ci.yml, null, "on: push\n"]
      - [static/site.css, h1, h2]
      # A new version.
      - [pyproject.toml, "1.0", "1.1"]
      - [shop.py, '"1.0"', '"1.1"']
      # A comment and a docstring.
      - [shop.py, "def refund(n):\n", "def refund(n):  # In full.\n    'Gives back.'\n"]
      # Dead code is removed.
      - [shop.py, "def forgotten():\n    return 0\n", ""]
      # A new test that passes.
      - [test_more.py, null, "import shop\n\ndef test_refund():\n    assert shop.refund(1)\n"]
      # A stricter setting.
      - [pyproject.toml, "[tool.ruff.lint]", "[tool.pytest.ini_options]\naddopts = '--strict-markers'\n\n[tool.ruff.lint]"]
    outcome: passed
    says:
      - No check covers .github/workflows/ci.yml, README.md, pyproject.toml, static/site.css
      - "Public names that are gone: shop.forgotten"
    notes: changes the checks' own settings
  what the tests run:
    edits:
      # Line 1: a suppression with a code, on a new line.
      - [shop.py, "import functools", "import os  # noqa: F401"]
      # Line 2: a name is imported from elsewhere.
      - [shop.py, from math import floor as round_down, from tools import round_down]
      # Line 10: a cache is taken off a function.
      - [shop.py, "@functools.cache\n", ""]
      # Lines 11 and 12: a branch that no test takes.
      - [shop.py, "    timeout = 2\n", "    if n < 0:\n        return 0\n    timeout = 2\n"]
      # A file that a test reads.
      - [greeting.txt, Hello, Hi]
    outcome: verified
    says: [5 of 6 changed lines ran]
    lines_run: ["shop.py:1", "shop.py:2", "shop.py:10", "shop.py:11", "greeting.txt:1"]
    notes: suppresses F401 on a line that it adds
  what no test runs, beside a change that one does:
    edits:
      - [shop.py, "n * timeout", "timeout * n"]
      - [shop.py, "timeout = 2", "timeout = 2  # Twice."]
      # A module that nothing imports, with a name that a test uses.
      - [limits.py, null, "timeout = 1 / 0\n"]
      # A lambda, an old function and a new one.
      - [shop.py, "lambda n: n,", "lambda n: n / 0,"]
      - [shop.py, "return n\n", "return n / 0\n"]
      - [shop.py, "def forgotten", "def fee():\n    return 1\n\ndef forgotten"]
      # Another language that no check covers.
      - [static/cart.js, "1", "2"]
    outcome: unproven
    says:
      - the top level of limits.py
      - the lambda (shop.py:7)
      - refund (shop.py:15)
      - fee (shop.py:18)
      - static/cart.js
    lines_run: ["shop.py:13"]
  a module and a name are removed that untested code uses:
    edits:
      - [billing.py, charge, null]
      - [tax.py, "def rate():\n    return 1\n", "# Nothing.\n"]
      - [shop.py, "import functools", "# A shop.\nimport functools"]
    outcome: unproven
    says: ["billing, which cli.py still uses", "tax.rate, which cli.py still uses"]
  pytest exits with a failure, though no test fails:
    edits: [[shop.py, "    timeout = 2\n", "    __import__('atexit').register(__import__('signal').raise_signal, 15)\n    timeout = 2\n"]]
    outcome: failed
    says: [though no test fails]
  a bare suppression, and a setting that hides a new finding:
    edits:
      - [shop.py, "import functools", "import functools\nimport os  # noqa\nimport re"]
      - [pyproject.toml, '["F"]', '["F821"]']
    outcome: rejected
    consent: [suppression, settings]
