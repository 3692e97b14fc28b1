"""Random projects in which tests reach code by every road, and random edits to them."""

import os
import re
import subprocess
import sys

# Each is a definition of `f{n}`. `{a}` and `{b}` are numbers, and `{call}` is an earlier function.
_ROADS = {
    "body": "def f{n}(x):\n    y = {call}(x) + {a}\n    return y * {b}\n",
    "constant": "K{n} = {a}\n\n\ndef f{n}(x):\n    return {call}(x) + K{n}\n",
    "class": (
        "class C{n}:\n    step = {a}\n\n    def go(self, x):\n"
        "        return self.__own(x) + self.step\n\n"
        "    def __own(self, x):\n        return {call}(x) + {b}\n\n\ndef f{n}(x):\n"
        "    return C{n}().go(x)\n"
    ),
    "special methods": (
        "class A{n}(abc.ABC):\n    def __init__(self, step={a}):\n        self.step = step\n\n"
        "    @abc.abstractmethod\n    def __call__(self, x):\n        pass\n\n\n"
        "class C{n}(A{n}):\n    def __call__(self, x, by={b}):\n"
        "        return x * by + self.step\n\n\ndef f{n}(x):\n    return C{n}()({call}(x))\n"
    ),
    "default": "def f{n}(x, step={a}):\n    return {call}(x) + step\n",
    "decorator": (
        "def d{n}(function):\n    def wrapper(x):\n        return function(x) + {a}\n\n"
        "    return wrapper\n\n\n"
        "@d{n}\ndef f{n}(x):\n    return {call}(x) + {b}\n"
    ),
    "lru_cache": (
        "@functools.cache\ndef c{n}():\n    return {call}(2) + {a}\n\n\ndef f{n}(x):\n"
        "    return c{n}() + x\n"
    ),
    "memo": (
        "M{n} = {{}}\n\n\ndef m{n}():\n    return {call}(3) + {a}\n\n\n"
        "def f{n}(x):\n    if 'k' not in M{n}:\n        M{n}['k'] = m{n}()\n"
        "    return M{n}['k'] + x\n"
    ),
    "cache behind a cache": (
        "@functools.cache\ndef c{n}():\n    return {call}(2) + {a}\n\n\n"
        "@functools.cache\ndef e{n}():\n    return c{n}() * {b}\n\n\n"
        "def f{n}(x):\n    return (c{n}() if x < 4 else e{n}()) + x\n"
    ),
    "cache by assignment": (
        "def w{n}():\n    return {call}(2) + {a}\n\n\nc{n} = functools.cache(w{n})\n\n\n"
        "def f{n}(x):\n    return c{n}() + x\n"
    ),
    "callback": (
        "M{n} = {{}}\n\n\ndef get{n}(make):\n    if not M{n}:\n        M{n}['k'] = make()\n"
        "    return M{n}['k']\n\n\ndef w{n}():\n    return {call}(2) + {a}\n\n\n"
        "def f{n}(x):\n    return get{n}(w{n}) + x\n"
    ),
    "lazy attribute": (
        "class B{n}:\n    def __init__(self):\n        self.size = {call}(2) + {a}\n\n\n"
        "class S{n}(B{n}):\n    pass\n\n\nclass L{n}:\n    def get(self):\n"
        "        if not hasattr(self, 'part'):\n            self.part = S{n}()\n"
        "        return self.part.size\n\n\nONE{n} = L{n}()\n\n\n"
        "def f{n}(x):\n    return ONE{n}.get() + x\n"
    ),
    "docstring": (
        "def w{n}():\n    '{a}'\n\n\ndef f{n}(x):\n"
        "    return {call}(x) + int(inspect.getdoc(w{n}))\n"
    ),
    "import": (
        "def t{n}():\n    return {a}\n\n\nT{n} = t{n}()\n\n\ndef f{n}(x):\n"
        "    return {call}(x) + T{n}\n"
    ),
    "data": "def f{n}(x):\n    return {call}(x) + int((HERE / 'data.txt').read_text())\n",
    "late import": "def f{n}(x):\n    from pkg import late\n\n    return late.VALUE + x\n",
    "generator": (
        "def g{n}():\n    yield {a}\n    yield {b}\n\n\ndef f{n}(x):\n    return sum(g{n}()) + x\n"
    ),
    "recompiled": (
        "def r{n}(x):\n    return x + {a}\n\n\nS{n} = {{}}\n"
        "exec(inspect.getsource(r{n}), S{n})\n\n\n"
        "def f{n}(x):\n    return S{n}['r{n}'](x)\n"
    ),
}
_HEAD = (
    "import abc\nimport functools\nimport inspect\nfrom pathlib import Path\n{imports}\n"
    "HERE = Path(__file__).parent\n"
)
TERSE = ("--tb=no", "-rfE", "--continue-on-collection-errors", "--force-short-summary")
_LATE = "def make():\n    return 7\n\n\nVALUE = make()\n"


def generate(rng):
    """Files by name. The tests say `EXPECTED`, which `with_answers` fills in."""
    roads = list(_ROADS)
    rng.shuffle(roads)
    files = {
        "pkg/__init__.py": "",
        "pkg/late.py": _LATE,
        "pkg/data.txt": "5\n",
    }
    names = ["abs"]
    for module in range(4):
        imports = "".join(f"from pkg.m{m} import *\n" for m in range(module))
        source, tests = [_HEAD.format(imports=imports)], [f"from pkg.m{module} import *\n"]
        for n in range(module * 3, module * 3 + 3):
            numbers = {"a": rng.randint(2, 9), "b": rng.randint(2, 9)}
            source.append(_ROADS[roads[n]].format(n=n, call=rng.choice(["abs", *names]), **numbers))
            names.append(f"f{n}")
            for case in "ab":
                tests.append(
                    f"def test_f{n}_{case}():\n    assert f{n}({rng.randint(1, 9)}) == EXPECTED\n"
                )
        tests.append(
            f"def test_shared_{module}(shared, plain):\n    assert shared + plain == EXPECTED\n"
        )
        files[f"pkg/m{module}.py"] = "\n\n".join(source)
        files[f"tests/test_m{module}.py"] = "\n\n".join(tests)
    files["pkg/far.py"] = "def in_fixture():\n    return 3\n\n\ndef in_child():\n    return 4\n"
    files["tests/conftest.py"] = (
        "import pytest\nfrom pkg.far import in_fixture\n\n\n@pytest.fixture(scope='session')\n"
        "def shared():\n    return in_fixture() + 2\n\n\n@pytest.fixture\ndef plain():\n"
        "    return 6\n"
    )
    files["tests/test_child.py"] = (
        "import subprocess\nimport sys\n\n"
        "CODE = 'from pkg.far import in_child; print(in_child())'\n\n\n"
        "def test_child():\n    assert int(subprocess.check_output([sys.executable, '-c', "
        "CODE])) == EXPECTED\n"
    )
    return files


def with_answers(sample, files):
    """Writes the project with each test expecting what the code gives."""
    printing = {
        name: re.sub(r"assert (.*) == EXPECTED", r"print('=', \1)", text)
        for name, text in files.items()
    }
    answers = iter(
        re.findall(r"= (\d+)", _pytest(sample.write(printing).root, sys.executable, "-s"))
    )
    files = {
        name: re.sub("EXPECTED", lambda _: next(answers), files[name]) for name in sorted(files)
    }
    sample.write(files)
    return files


def _pytest(root, python, *arguments, patience=60):
    command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    # For its children too: bytecode would hide the second of two like edits within one second.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(
        command, cwd=root, env=env, capture_output=True, text=True, timeout=patience
    ).stdout


def failing_in_a_fresh_run(root, python=sys.executable, *arguments, patience=60):
    printed = _pytest(root, python, *TERSE, *arguments, patience=patience)
    assert re.search(r"\d+ (passed|failed|error)", printed) or not printed, printed
    return failures_in(printed)


def failures_in(printed):
    # After an id comes " - " and the error, but the id's parameters may hold that too.
    summary = (
        r"^(?:FAILED|ERROR|SUBFAILED.*?[)\]]) ([^\s\[]+\.\w+(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - |$)"
    )
    return set(re.findall(summary, printed, re.MULTILINE))


def _with_a_definition(rng, text):
    """Some are unused, and some take the place of a name that is in use."""
    number = rng.randrange(12)
    old, new = rng.choice(
        [
            (r"\Z", f"\n\ndef unused{len(text)}(x):\n    return x\n"),
            (r"\Z", f"\n\nK{number} = 1\n"),
            (r"\Z", f"\n\ndef f{number}(x):\n    return x\n"),
            (r"\Z", "\n\ndef abs(x):\n    return x + 1\n"),
            (r"import inspect\n", "import inspect\nimport math\n"),
            (r"(def f\d+\(x)\)", r"\1, more=None)"),
            (r"(def f\d+\(x)\)", r"\1: int)"),
            (r"(def f\d+\(x)\)", r"\1, needed)"),
            (r"(?m)^(def [a-z]\d+\()", r"@functools.cache\n\1"),
            (r"(class S\d+\(\w+\):\n)", r"\1    def __init__(self):\n        self.size = 1\n\n"),
            (r"(class L\d+:\n)", r"\1    part = None\n\n"),
        ]
    )
    edited = re.sub(old, new, text, count=1)
    return edited if edited != text else f"{text}\n\nUNUSED{len(text)} = 0\n"


def random_edit(rng, original, current):
    """A file's name and its new text."""
    changed = [name for name in original if current[name] != original[name]]
    if changed and rng.random() < 0.35:
        name = rng.choice(changed)
        return name, original[name]
    name = rng.choice([name for name in original if re.search(r"\b\d+\b", original[name])])
    text = current[name]
    if name.endswith(".py") and rng.random() < 0.3:
        line = rng.choice([*re.finditer(r"^ +(?=return|assert)", text, re.MULTILINE)])
        filler = rng.choice(["# a note", "pass"])
        text = f"{text[: line.start()]}{line[0]}{filler}\n{text[line.start() :]}"
        text = rng.choice(["", "# a heading\n"]) + text
    if name.startswith("pkg/m") and rng.random() < 0.4:
        return name, _with_a_definition(rng, text)
    if "test_" in name and rng.random() < 0.15:
        return (
            name,
            f"{text}\n\ndef test_new_{len(text)}():\n    assert {rng.choice([True, False])}\n",
        )
    number = rng.choice([*re.finditer(r"\b\d+\b", text)])
    return name, f"{text[: number.start()]}{int(number[0]) + 1}{text[number.end() :]}"
