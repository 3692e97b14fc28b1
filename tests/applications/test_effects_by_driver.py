"""Each of PostgreSQL's drivers has its rows compared, in a real server."""

import pytest

pytestmark = pytest.mark.settings(fork=False)

BY_CURSOR = """import {0}

def run(sql, label):
    with {0}.connect(URL) as connection:
        connection.cursor().execute(sql.replace("?", "%s"), [label])
"""
BY_ASYNCPG = """import asyncio, asyncpg

async def ask(sql, label):
    connection = await asyncpg.connect(URL)
    await connection.execute(sql.replace("?", "$1"), label)
    await connection.close()

def run(sql, label):
    asyncio.run(ask(sql, label))
"""
BY_SQLALCHEMY = """import asyncio, sqlalchemy.ext.asyncio

async def ask(sql, label):
    engine = sqlalchemy.ext.asyncio.create_async_engine(URL.replace(":", "+{0}:", 1))
    async with engine.begin() as connection:
        await connection.execute(sqlalchemy.text(sql.replace("?", ":label")), dict(label=label))
    await engine.dispose()

def run(sql, label):
    asyncio.run(ask(sql, label))
"""
DRIVERS = {
    "psycopg": BY_CURSOR.format("psycopg"),
    "psycopg2": BY_CURSOR.format("psycopg2"),
    "asyncpg": BY_ASYNCPG,
    "sqlalchemy-asyncpg": BY_SQLALCHEMY.format("asyncpg"),
    "sqlalchemy-psycopg": BY_SQLALCHEMY.format("psycopg"),
}
SHOP = """from driver import run

def seal():
    run("insert into crate (label) values (?)", "new")
    run("update crate set label = ? where label = 'new'", "sealed")
"""


@pytest.mark.parametrize("driver", DRIVERS)
def test_an_update_of_every_row_is_shown(sample, postgres, driver):
    url = "import os\nURL = os.environ['DATABASE_URL']\n"
    test = "from shop import seal\n\ndef test_seal():\n    seal()\n"
    sample.write({"driver.py": url + DRIVERS[driver], "shop.py": SHOP, "test_shop.py": test})
    sample.write({"greenloop.toml": f"env.DATABASE_URL = '{postgres.url('shop')}'\n"})
    sample.cli("grant", "database")
    report = sample.verify({"shop.py": SHOP.replace("where label = 'new'", "")})
    assert report["outcome"] == "verified", report["summary"]
    (rows,) = report["behaviour"]["effects"]["differences"]
    assert (rows["part"], rows["before"], rows["after"]) == (["update", "crate"], "1", "2")
    assert postgres.ask("select label from crate", "shop") == ["mine"]
