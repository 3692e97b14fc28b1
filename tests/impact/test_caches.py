"""A test that finds a result in a cache depends on the code that put it there."""

import textwrap

import pytest

WORK = "import functools\n\ndef work():\n    return 1\n\n"
# In each, `get()` gives what `work()` gave the first time.
CACHES = {
    "by assignment": "get = functools.cache(work)",
    "behind another": """
        @functools.cache
        def inner():
            return work()

        @functools.cache
        def outer():
            return inner()

        calls = iter([inner, outer, outer])

        def get():
            return next(calls)()
    """,
    "with a callback": """
        KEPT = {}

        def fetch(key, make):
            if key not in KEPT:
                KEPT[key] = make()
            return KEPT[key]

        def get():
            return fetch("k", work)
    """,
    "filled by another function": """
        KEPT = {}

        def put(key, value):
            KEPT[key] = value

        def get():
            if "k" not in KEPT:
                put("k", work())
            return KEPT["k"]
    """,
    "through a table": """
        MAKERS = {"k": work}

        @functools.cache
        def get():
            return MAKERS["k"]()
    """,
    "through a subclass's constructor": """
        class Base:
            def __init__(self):
                self.value = work()

        class Derived(Base):
            pass

        @functools.cache
        def get():
            return Derived().value
    """,
    "through a with statement": """
        class Opener:
            def __enter__(self):
                return work()

            def __exit__(self, *error):
                pass

        def use(opener):
            with opener as value:
                return value

        once = functools.cache(use)
        get = functools.partial(once, Opener())
    """,
    "on an object": """
        class Holder:
            def get(self):
                try:
                    return self.value
                except AttributeError:
                    self.value = work()
                    return self.value

        get = Holder().get
    """,
    "in a list that is filled when it is empty": """
        class Holder:
            items = []

            def fill(self):
                self.items.append(work())

            def get(self):
                if self.items:
                    pass
                else:
                    self.fill()
                return self.items[0]

        get = Holder().get
    """,
    "in a closure": """
        def remembering(function):
            value = None

            def wrapper():
                nonlocal value
                value = value or function()
                return value

            return wrapper

        @remembering
        def get():
            return work()
    """,
    "in an inner function": """
        @functools.cache
        def get():
            def step():
                return work()

            return step()
    """,
}


def three_users(module):
    """A file each, or a failure's neighbours would be run to confirm it."""
    test = f"from {module} import get\n\ndef test_it():\n    assert get() == 1\n"
    return {f"test_{module}_{n}.py": test for n in range(3)}


def test_each_user_of_a_cache_fails_with_the_code_behind_it(sample):
    sample.write({"test_far.py": "def test_far():\n    pass\n"})
    modules = {f"m{number}": name for number, name in enumerate(CACHES)}
    for module, name in modules.items():
        sample.write({f"{module}.py": WORK + textwrap.dedent(CACHES[name]), **three_users(module)})
    assert sample.ask("check", "--quick")["outcome"] == "passed"
    for module in modules:
        sample.replace(f"{module}.py", "return 1", "return 2")
    result = sample.ask("check", "--quick")
    failing = [finding["id"].split("_")[1] for finding in result["findings"]]
    assert {name: failing.count(module) for module, name in modules.items()} == dict.fromkeys(
        CACHES, 3
    )
    assert result["tests_run"] == result["tests_total"] - 1


@pytest.mark.parametrize(
    "runner",
    [
        """
        def run(wanted):
            sys.stdout = sys.stdout
            return work() if wanted else 1
        """,
        """
        @contextlib.contextmanager
        def lent(wanted):
            os.environ["ANSWER"] = str(work() if wanted else 1)
            try:
                yield
            finally:
                os.environ["ANSWER"] = ""

        def run(wanted):
            with lent(wanted):
                return int(os.environ["ANSWER"])
        """,
        """
        class Page:
            def __init__(self):
                self.lines = []

            def write(self, line):
                self.lines.append(line)

            def paragraph(self):
                if self.lines:
                    self.write("")

        def run(wanted):
            page = Page()
            page.write(work() if wanted else 1)
            return page.lines[0]
        """,
    ],
    ids=["a stream", "a value that is set back", "a list that only grows"],
)
def test_a_write_that_no_later_test_can_find_is_no_cache(sample, runner):
    test = "from code_ import run\n\ndef test_it():\n    assert run({}) == 1\n"
    source = "import contextlib, os, sys\n" + WORK + textwrap.dedent(runner)
    sample.write({"code_.py": source, "test_a.py": test.format(1), "test_b.py": test.format(0)})
    assert sample.ask("check", "--quick")["outcome"] == "passed"
    sample.replace("code_.py", "return 1\n", "return 0 + 1\n")
    assert sample.ask("check", "--quick")["scope"] == "1 affected of 2"


def test_a_cache_hides_nothing_from_a_test_that_came_before_the_function_first_ran(sample):
    source = WORK + "@functools.cache\ndef get(key):\n    return work() if key else 1\n"
    test = "from code_ import get\n\ndef test_it():\n    assert get({}) == 1\n"
    keys = {"a": 0, "b": 1, "c": 1, "d": 0}
    sample.write({"code_.py": source, **{f"test_{n}.py": test.format(k) for n, k in keys.items()}})
    assert sample.ask("check", "--quick")["outcome"] == "passed"
    for old, new in (("return 1", "return 2"), ("return 2", "return 1"), ("return 1", "return 3")):
        sample.replace("code_.py", old, new)
        result = sample.ask("check", "--quick")
        failing = [] if new == "return 1" else ["test_b.py::test_it", "test_c.py::test_it"]
        assert sorted(finding["id"] for finding in result["findings"]) == failing
        assert result["tests_run"] <= 3


def test_a_cache_is_followed_after_the_test_that_filled_it_is_gone(sample):
    sample.write({"m.py": WORK + CACHES["by assignment"], **three_users("m")})
    assert sample.ask("check", "--quick")["outcome"] == "passed"
    (sample.root / "test_m_0.py").unlink()
    assert sample.ask("check", "--quick")["scope"] == "0 affected of 2"
    sample.replace("m.py", "return 1", "return 2")
    assert len(sample.ask("check", "--quick")["findings"]) == 2


def test_a_file_that_cannot_be_collected_does_not_stop_the_walk(sample):
    sample.write({"m.py": WORK + CACHES["by assignment"], **three_users("m")})
    sample.write({"test_broken.py": "import nothing\n"}).ask("check", "--quick")
    sample.replace("m.py", "return 1", "return 2")
    assert len(sample.ask("check", "--quick")["findings"]) == 4


def test_a_file_reaches_only_the_caches_that_were_filled_from_it(sample):
    source = """
        import functools
        from pathlib import Path

        def read(name):
            return Path(name).read_text()

        @functools.cache
        def title():
            return read("title.txt")

        @functools.cache
        def motto():
            return read("motto.txt")
    """
    test = "import texts\n\ndef test_it():\n    assert texts.{}() == 'old'\n"
    sample.write({"texts.py": source, "title.txt": "old", "motto.txt": "old"})
    for number, name in enumerate(["title", "motto", "title", "motto"]):
        sample.write({f"test_{number}_{name}.py": test.format(name)})
    assert sample.ask("check", "--quick")["outcome"] == "passed"

    result = sample.write({"title.txt": "new"}).ask("check", "--quick")
    failing = {finding["id"] for finding in result["findings"]}
    assert failing == {"test_0_title.py::test_it", "test_2_title.py::test_it"}
    assert result["tests_run"] == 2


def test_a_traceback_in_a_log_ties_only_its_own_tests_to_the_source(sample):
    source = """
        import traceback

        def divide():
            return 1 / 0  # old

        def log():
            try:
                divide()
            except ZeroDivisionError:
                return traceback.format_exc()
    """
    test = "import jobs\n\ndef test_it():\n    assert '# old' in jobs.log()\n"
    sample.write({"jobs.py": source, "test_a.py": test, "test_b.py": test})
    sample.write({"test_c.py": "def test_it():\n    pass\n"})
    assert sample.ask("check", "--quick")["outcome"] == "passed"

    sample.replace("jobs.py", "# old", "# new")
    result = sample.ask("check", "--quick")
    failing = {finding["id"] for finding in result["findings"]}
    assert failing == {"test_a.py::test_it", "test_b.py::test_it"}
    assert result["tests_run"] == 2
