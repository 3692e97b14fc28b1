"""Saves share one costly set-up, and each gets it as it was left.

A test that always fails shows a token that the set-up has drawn, so we see when that has run again.
"""

import re
import textwrap

import pytest

from support.projects import GOOD

pytestmark = pytest.mark.settings(repair_on_save=False, settle_after=600)


class Saves:
    def __init__(self, sample, editor):
        self._sample, self._editor, self.tokens = sample, editor, []

    @classmethod
    async def begin(cls, sample, editors):
        editor = await editors(sample.root)
        await editor.finish("check")
        return cls(sample, editor)

    async def save(self, path, old, new):
        """The other tests that then fail."""
        editor = self._editor
        await editor.warm()
        editor.open(path)
        editor.type(path, old, new)
        found = (await editor.save_and_check(path))["findings"]
        editor.close(path)
        messages = {each["id"].rpartition("::")[2]: each["message"] for each in found}
        assert "test_token" in messages, messages
        self.tokens += re.findall(r"token \w+", messages.pop("test_token"))[:1]
        return sorted(messages)

    @property
    def set_ups(self):
        return len(set(self.tokens))


@pytest.mark.parametrize("runner", ["manage.py", "pytest"])
async def test_no_everyday_edit_of_a_django_project_migrates_again(sample, editors, runner):
    # Three likely tests always run. On a busy machine there would be no time for a fourth.
    sample.helpdesk().replace("tickets/tests.py", "def test_closed", "def closed")
    if runner == "pytest":
        settings = "DJANGO_SETTINGS_MODULE = config.settings\npython_files = test*.py"
        sample.write({"pytest.ini": f"[pytest]\n{settings}\naddopts = -p pytest_django.plugin\n"})
        sample.environment()
    drawing = """
        import multiprocessing, secrets, time
        from django.db import migrations

        def draw(apps, editor):
            multiprocessing.Lock()  # One that is let go of does not rule out forking.
            time.sleep(0.1)
            apps.get_model("auth", "Group").objects.create(name=secrets.token_hex())

        class Migration(migrations.Migration):
            dependencies = [("tickets", "0001_initial"), ("auth", "__latest__")]
            operations = [migrations.RunPython(draw)]
    """
    showing = """
        from django.contrib.auth.models import Group
        from django.test import TestCase

        class Token(TestCase):
            def test_token(self):
                self.fail(f"token {Group.objects.get().name}")
    """
    sample.write({"tickets/migrations/0002_token.py": drawing, "tickets/test_token.py": showing})
    saves = await Saves.begin(sample, editors)
    for path, old, new, broken in [
        ("tickets/views.py", "=False", "=True", "test_a_report_joins_the_queue"),
        ("tickets/models.py", ">= URGENT", "> URGENT", "test_urgent_tickets_are_marked"),
        ("tickets/forms.py", "max_value=5", "max_value=6", "test_a_priority_has_its_limits"),
        ("tickets/forms.py", "    priority =", "    rank =", "test_a_report_joins_the_queue"),
        ("tickets/urls.py", '"new/"', '"add/"', "test_a_report_joins_the_queue"),
        (
            "tickets/templates/tickets/queue.html",
            "{{ ticket.title }}",
            "?",
            "test_a_report_joins_the_queue",
        ),
    ]:
        text = sample.read(path)
        assert broken in await saves.save(path, old, new), path
        assert await saves.save(path, sample.read(path), text) == [], path
    assert saves.set_ups == 1

    await saves.save("tickets/migrations/0002_token.py", "0.1", "0.11")
    assert saves.set_ups == 2


APPLICATION = {
    "ages.py": GOOD,
    "routes.py": "from ages import is_adult\n\nROUTES = {'/adult': is_adult}\n",
    "application.py": "from routes import ROUTES\n\napp = dict(ROUTES)\n",
    "test_rows.py": """
        def test_token(database, client):
            with database() as connection:
                (token,), = connection.execute("select token from tokens").fetchall()
                connection.execute("insert into tokens values ('left behind')")
            raise AssertionError(f"token {token}")

        def test_adult(database, client):
            assert client["/adult"](18)
    """,
}
CONFTEST = """
import secrets, sqlite3, threading, time
import psycopg, pytest
from application import app

@pytest.fixture(scope="session")
def database(tmp_path_factory):
    time.sleep({seconds})
{connecting}
    with connect() as connection:
        connection.execute("create table tokens (token text)")
        connection.execute(f"insert into tokens values ('{{secrets.token_hex()}}')")
    return connect

@pytest.fixture(scope="session")
def client():
    time.sleep(0.05)
    return dict(app)
"""
PLACES = {
    "a file in the project": "connect = lambda: sqlite3.connect('test.db')",
    "an open file": "held = sqlite3.connect(tmp_path_factory.mktemp('a') / 'b')\n"
    "held.execute('pragma journal_mode = wal')\nconnect = lambda: held",
    "PostgreSQL": "connect = lambda: psycopg.connect(URL)",
}


@pytest.mark.parametrize("place", PLACES)
async def test_each_save_gets_a_clean_copy_of_any_session_fixture(sample, editors, request, place):
    connecting = textwrap.indent(PLACES[place], "    ")
    if place == "PostgreSQL":
        connecting = connecting.replace(
            "URL", repr(request.getfixturevalue("postgres").url("shop"))
        )
        sample.cli("grant", "database")
    sample.write(APPLICATION | {"conftest.py": CONFTEST.format(seconds=0.1, connecting=connecting)})
    saves = await Saves.begin(sample, editors)
    assert await saves.save("ages.py", ">=", ">") == ["test_adult"]
    assert await saves.save("ages.py", ">", ">=") == []
    assert await saves.save("routes.py", "/adult", "/grown") == ["test_adult"]
    assert await saves.save("routes.py", "/grown", "/adult") == []
    assert (len(saves.tokens), saves.set_ups) == (4, 1)


async def test_a_temporary_file_does_not_make_its_whole_folder_the_fixtures(sample, editors):
    scratch = "import tempfile\ntempfile.NamedTemporaryFile(dir='.').close()\n"
    connecting = textwrap.indent(scratch + PLACES["a file in the project"], "    ")
    sample.write(APPLICATION | {"conftest.py": CONFTEST.format(seconds=0.1, connecting=connecting)})
    with sample.write({".gitignore": "dump\n"}).root.joinpath("dump").open("wb") as dump:
        dump.truncate(101 * 2**20)  # It is too big to be put back after each save.
    saves = await Saves.begin(sample, editors)
    assert await saves.save("ages.py", ">=", ">") == ["test_adult"]
    assert await saves.save("ages.py", ">", ">=") == []
    assert (len(saves.tokens), saves.set_ups) == (2, 1)


async def test_a_fixture_that_cannot_run_twice_fails_no_test(sample, editors):
    conftest = CONFTEST.format(seconds=0.1, connecting="    " + PLACES["a file in the project"])
    sample.write(
        APPLICATION
        | {"conftest.py": conftest.replace("    return connect", "    return app and connect")}
    )
    saves = await Saves.begin(sample, editors)
    assert await saves.save("routes.py", "is_adult}", "is_adult, '/': print}") == []
    assert saves.tokens


async def test_likely_tests_that_have_become_slow_do_not_hold_the_verdict_up(sample, editors):
    tests = """
        import pytest, time
        from ages import is_adult

        @pytest.mark.parametrize("n", range(20))
        def test_adult(n):
            assert is_adult(18) or time.sleep(0.15)

        def test_long():
            pass
    """
    claiming = """
        import pytest

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(item, call):
            report = yield
            if (item.name, call.when) == ("test_long", "call"):
                report.duration = 5.1
            return report
    """
    sample.write({"ages.py": GOOD, "test_ages.py": tests, "conftest.py": claiming})
    editor = await editors(sample.root)
    await editor.finish("check")
    await editor.warm()
    editor.open("ages.py")
    editor.type("ages.py", ">=", ">")
    verdict = await editor.save_and_check("ages.py")
    assert (verdict["outcome"], verdict["tests_total"]) == ("failed", 21)
    assert verdict["tests_run"] < 10


async def test_a_long_run_shows_how_far_it_has_come(sample, editors):
    tests = "import pytest, time\n@pytest.mark.parametrize('n', range(400))\ndef test_slow(n):\n"
    sample.write({"test_slow.py": tests + "    time.sleep(0.5)\n"})
    editor = await editors(sample.root)
    await editor.command("check")

    def how_far():
        return [each["text"] for each in editor.heard["status"] if "left" in each["text"]]

    (first, *_) = await editor.until(how_far)
    assert re.fullmatch(r"checking \d+ of 400, about \d+ min left", first)
