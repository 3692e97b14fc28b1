"""`grant database`, on a real PostgreSQL that holds the user's rows."""

import subprocess
import textwrap
import time

import psutil
import pytest

from greenloop.runner.database import statements
from support.projects import BAD, GOOD

APP = "app:a%20pass%20word"
UNTOUCHED = ["postgres", "shop", "template0", "template1"]
EMPTYING = """
    def test_rows():
        with connect() as connection:
            assert connection.execute("select label from crate").fetchall() == [("mine",)]
            connection.execute("delete from crate")
        with connect() as connection:
            assert connection.execute("select label from crate").fetchall() == []
        assert is_adult(18)
"""


def project(sample, url, tests=EMPTYING, source=GOOD):
    head = f"""
        import psycopg, pytest
        from ages import is_adult

        def connect(name="shop"):
            return psycopg.connect({url!r}, dbname=name, autocommit=True)
    """
    text = textwrap.dedent(head) + textwrap.dedent(tests)
    return sample.write({"ages.py": source, "test_rows.py": text})


def assert_untouched(postgres):
    assert postgres.ask("select label from crate", "shop") == ["mine"]
    assert postgres.databases() == UNTOUCHED


@pytest.mark.parametrize(
    ("system", "way"),
    [("namespaces", "a password"), ("unprivileged", "a socket"), ("Landlock", "a password")],
)
def test_it_is_offered_and_then_each_run_gets_a_copy(sample, postgres, system, way):
    by_socket = f"host={postgres.folder} port={postgres.port} user=app"
    url = by_socket if way == "a socket" else postgres.url(login=APP)
    project(sample.on(system), url, source=BAD)
    connections = postgres.connections()
    asked = sample.cli("verify", "-", stdin=sample.diff({"ages.py": GOOD}))
    assert "`greenloop grant database`" in asked.out + asked.err
    assert "grant network" not in asked.out + asked.err
    assert postgres.connections() == connections

    type(sample)(sample.root).cli("grant", "database")  # A grant is the same on every system.
    result = sample.verify({"ages.py": GOOD})
    assert result["outcome"] == "verified", result["summary"]
    assert_untouched(postgres)


def test_a_typed_check_and_the_search_for_a_fix_get_copies_too(sample, postgres):
    project(sample, postgres.url(), source=BAD).cli("grant", "database")
    assert [each["id"] for each in sample.ask("check")["findings"]] == ["test_rows.py::test_rows"]
    result = sample.ask("fix")
    assert result["outcome"] == "verified", result["summary"]
    assert_untouched(postgres)


FEES = """
def fee(connection, age):
    (rows,) = connection.execute("select count(*) from crate").fetchone()
    connection.execute("insert into crate values ('more')")
    return rows + (10 if age >= 18 else 5)
"""
PAYING = """
    from fees import fee

    @pytest.fixture
    def connection():
        with connect() as opened, opened.transaction(force_rollback=True):
            yield opened

    def test_fee(connection):
        assert fee(connection, 40) == 11
"""


@pytest.mark.parametrize(("limit", "differs"), [("> 18", True), ("> 17.999", False)])
def test_behaviour_is_compared_on_copies(sample, postgres, limit, differs):
    project(sample, postgres.url(), PAYING).write({"fees.py": FEES}).cli("grant", "database")
    result = sample.verify({"fees.py": FEES.replace(">= 18", limit)})
    assert result["outcome"] == "verified", result["summary"]
    assert ("changes behaviour" in result["summary"]) == differs, result["behaviour"]
    assert result["behaviour"]["not_compared"] == []
    assert_untouched(postgres)


def test_what_tests_do_to_whole_databases_stays_among_the_copies(sample, postgres):
    postgres.ask("create database greenloop_000000000000_1_shop")
    postgres.ask("alter database shop set search_path = public, 'An odd one'")
    tests = """
        import asyncio, asyncpg

        def test_them():
            server = connect("postgres")

            def exists(name):
                asked = "select 1 from pg_catalog.pg_database d where d.datname = %s"
                return bool(server.execute(asked, [name]).fetchall())

            with connect() as shop:
                assert shop.execute("show search_path").fetchone() == ('public, "An odd one"',)
            assert exists("shop") and not exists("test_shop")
            server.execute('CREATE DATABASE "test_shop" TEMPLATE shop')
            assert exists("test_shop")
            assert connect("test_shop").execute("table crate").fetchall() == [("mine",)]
            server.execute("select pg_terminate_backend(pid) from pg_stat_activity")
            server.execute("/* a /* nested */ one */ Drop\\ndatabase shop")
            server.execute("drop database greenloop_000000000000_1_shop")
            server.execute("alter database test_shop rename to other")
            assert exists("other") and not exists("shop") and not exists("test_shop")
            for name in ("shop", "never_there"):
                with pytest.raises(psycopg.OperationalError, match="does not exist"):
                    connect(name)

            async def count():
                connection = await asyncpg.connect(URL, database="other")
                return await connection.fetchval("select count(*) from crate")

            assert asyncio.run(count()) == 1
    """
    url = postgres.url(login=APP)
    project(sample, url, tests.replace("URL", repr(url))).cli("grant", "database")
    with postgres.connect("shop", APP) as users_own:  # So no template can be taken.
        result = sample.ask("check")
        assert users_own.execute("select 1").fetchall() == [(1,)]
    assert result["outcome"] == "passed", result
    postgres.ask("drop database greenloop_000000000000_1_shop")
    assert_untouched(postgres)


def test_a_change_to_the_server_itself_needs_the_network(sample, postgres):
    tests = "def test_role():\n    connect().execute('drop role guest')\n    assert is_adult(18)"
    project(sample, postgres.url(), tests, BAD).cli("grant", "database")
    result = sample.verify({"ages.py": GOOD})
    assert result["outcome"] == "blocked"
    assert "DROP ROLE" in result["summary"]
    assert "guest" in postgres.ask("select rolname from pg_roles")


def test_a_role_that_may_not_create_databases_is_told_what_to_do(sample, postgres):
    project(sample, postgres.url(login="guest:guest")).cli("grant", "database")
    result = sample.ask("check")
    assert result["outcome"] == "blocked"
    assert 'ALTER ROLE "guest" CREATEDB' in result["summary"]


def test_each_worker_has_a_copy_of_its_own(sample, postgres):
    sample.write({"pytest.ini": "[pytest]\naddopts = -p xdist.plugin -n 2\n"})
    twice = EMPTYING + "\n    test_again = test_rows\n"  # Two tests go to two workers.
    project(sample, postgres.url(login=APP), twice).cli("grant", "database")
    result = sample.ask("check")
    assert result["outcome"] == "passed", result["summary"]
    assert_untouched(postgres)


@pytest.mark.parametrize("victims", ["greenloop", "the proxy too"])
def test_copies_are_cleared_away_after_a_kill(sample, postgres, victims):
    waiting = "def test_waits():\n    connect().execute('select pg_sleep(100)')"
    project(sample, postgres.url(), waiting).cli("grant", "database")
    with subprocess.Popen([*sample.program, "check"], cwd=sample.root) as checking:
        while not postgres.ask("select 1 from pg_stat_activity where wait_event = 'PgSleep'"):
            assert checking.poll() is None
            time.sleep(0.05)
        children = psutil.Process(checking.pid).children()
        (proxy,) = (each for each in children if "database.proxy" in " ".join(each.cmdline()))
        if victims == "the proxy too":
            proxy.kill()
        checking.kill()
    while proxy.is_running() and proxy.status() != psutil.STATUS_ZOMBIE:
        psutil.wait_procs([proxy], timeout=0.1)
    if victims == "the proxy too":
        assert len(postgres.databases()) == len(UNTOUCHED) + 1
        assert project(sample, postgres.url()).ask("check")["outcome"] == "passed"
    assert_untouched(postgres)


@pytest.mark.parametrize(
    ("sql", "databases", "changes_the_server"),
    [
        ("insert into notes values ('drop database shop; drop role app')", [], False),
        ("select $a$; drop database shop$a$, E'\\'; drop role app'", [], False),
        ('create index on database (id); select "user" from role', [], False),
        ("create user mapping for app server far", [], False),
        ("copy crate from stdin; grant select on crate to guest", [], False),
        ("do $$ execute format('alter database %I set a = 1', current_database()) $$", [], False),
        ('select 1; DROP DATABASE IF EXISTS "A""b" -- shop', ['A"b'], False),
        ("create database New with template = 'Old'", ["new", "Old"], False),
        ("create database new template template0", ["new"], False),
        ("revoke connect on database a, b from public", ["a", "b"], False),
        ("alter role app in database shop set a = 1", ["shop"], False),
        ("alter role app password 'new'", [], True),
        ("alter/**/system set fsync = off", [], True),
        ("grant admins to app", [], True),
        ("copy crate to program 'rm x'", [], True),
        ("copy crate to '/srv/crates.csv'", [], True),
        ("select dblink_exec('dbname=shop', 'delete from crate')", [], True),
        ("do $$ begin alter database shop rename to old; end $$", [], True),
    ],
)
def test_what_a_statement_reaches_for(sql, databases, changes_the_server):
    found = statements.statements_in(sql)
    named = [each.token.name for one in found for each in statements.databases_in(one)]
    assert named == databases
    assert any(map(statements.changes_the_server, found)) == changes_the_server
    assert statements.MAY_MATTER.search(sql.encode()) or not (databases or changes_the_server)
