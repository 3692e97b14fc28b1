"""Django's and Alembic's own checks are part of a proof."""

import pytest

from support.projects import BAD, GOOD

MODELS, ADMIN = "tickets/models.py", "tickets/admin.py"
SECOND = "tickets/migrations/0002_title.py"
LONGER = """
    from django.db import migrations, models

    class Migration(migrations.Migration):
        dependencies = [("tickets", "0001_initial")]
        operations = [migrations.AlterField("ticket", "title", models.CharField(max_length=99))]
"""


@pytest.fixture
def helpdesk(sample):
    """pytest runs neither the system checks nor, here, the migrations."""
    settings = "DJANGO_SETTINGS_MODULE = config.settings\npython_files = tests.py"
    options = "addopts = -p pytest_django.plugin --no-migrations"
    sample.helpdesk().write({"pytest.ini": f"[pytest]\n{settings}\n{options}\n"}).environment()
    return sample


def test_what_django_refuses_is_not_verified_and_only_new_findings_count(helpdesk):
    longer = helpdesk.read(MODELS).replace("80", "99")
    result = helpdesk.verify(
        {MODELS: longer, ADMIN: helpdesk.read(ADMIN).replace("title", "titel")}
    )
    assert result["outcome"] == "failed"
    found = {(each["path"], each["code"]) for each in result["findings"]}
    assert found == {(ADMIN, "admin-E108"), (MODELS, "makemigrations")}

    helpdesk.write({MODELS: longer})
    result = helpdesk.verify(
        {MODELS: longer.replace("priority >= URGENT", "priority > URGENT - 1")}
    )
    assert result["outcome"] == "verified", result["summary"]


def test_a_migration_that_no_test_runs_is_applied_to_a_throwaway_database(helpdesk):
    change = {MODELS: helpdesk.read(MODELS).replace("80", "99"), SECOND: LONGER}
    result = helpdesk.verify(change)
    assert result["outcome"] == "verified", result["summary"]
    assert f"A throwaway database took {SECOND}." in result["proof"]["notes"]

    wrong = LONGER + '        operations += [migrations.RunSQL("select nothing from nowhere")]\n'
    result = helpdesk.verify(change | {SECOND: wrong})
    assert result["outcome"] == "failed"
    assert [(each["path"], each["code"]) for each in result["findings"]] == [(SECOND, "migration")]
    assert not (helpdesk.root / "db.sqlite3").exists()


SCHEMA = """
import sqlalchemy as sa

metadata = sa.MetaData()
crate = sa.Table("crate", metadata, sa.Column("label", sa.Text))
"""
ENV = """
    import sqlalchemy as sa
    from alembic import context
    from schema import metadata

    with sa.create_engine(context.config.get_main_option("sqlalchemy.url")).begin() as connection:
        context.configure(connection=connection, target_metadata=metadata)
        context.run_migrations()
"""
REVISION = """
    import sqlalchemy as sa
    from alembic import op

    revision = "1"
    down_revision = None

    def upgrade():
        op.add_column("crate", sa.Column("note", sa.Text))
"""


def test_alembic_migrates_only_a_copy_and_is_a_note_without_one(sample, postgres):
    url = postgres.url("shop").replace("postgresql:", "postgresql+psycopg:")
    settings = f"[alembic]\nscript_location = alembic\nsqlalchemy.url = {url}\n"
    files = {"alembic.ini": settings, "alembic/env.py": ENV, "alembic/versions/.keep": ""}
    sample.write(files | {"schema.py": SCHEMA, "test_schema.py": "from schema import crate\n"})
    sample.ages(GOOD)
    column = {"schema.py": SCHEMA.replace("Text))", 'Text), sa.Column("note", sa.Text))')}
    both = column | {"alembic/versions/1_note.py": REVISION}

    sample.cli("grant", "network")
    result = sample.verify(both)
    assert result["outcome"] == "verified", result["summary"]
    notes = " ".join(result["proof"]["notes"])
    assert "No check covers alembic/versions/1_note.py" in notes
    assert "`greenloop grant database` gives it a copy" in notes

    sample.cli("grant", "database")
    assert "A throwaway database took" in " ".join(sample.verify(both)["proof"]["notes"])
    result = sample.verify(column)
    assert result["outcome"] == "failed"
    assert "No revision does this" in result["summary"]
    columns = "select column_name::text from information_schema.columns where table_name = 'crate'"
    assert postgres.ask(columns, "shop") == ["label"]


def test_flask_migrate_gets_its_application_even_if_its_settings_name_the_scripts(sample):
    application = """
        import flask, flask_migrate, flask_sqlalchemy

        app = flask.Flask(__name__)
        app.config["SQLALCHEMY_DATABASE_URI"] = "sqlite://"
        db = flask_sqlalchemy.SQLAlchemy(app)
        flask_migrate.Migrate(app, db)
    """
    env = """
        from alembic import context
        from flask import current_app

        db = current_app.extensions["migrate"].db
        with db.engine.begin() as connection:
            context.configure(connection=connection, target_metadata=db.metadata)
            context.run_migrations()
    """
    files = {"app.py": application, "migrations/env.py": env, "migrations/versions/.keep": ""}
    sample.ages(GOOD).write(files | {"migrations/alembic.ini": "[alembic]\nscript_location = .\n"})
    table = 'db.Table("crate", db.Column("label", db.Text))\n'
    result = sample.verify({"app.py": sample.read("app.py") + table})
    assert (result["outcome"], "No revision does this" in result["summary"]) == ("failed", True)


def test_a_setting_names_code_that_tests_are_not_meant_to_run(sample):
    change = {"ages.py": GOOD, "tools/export.py": "def main():\n    print('exported')\n"}
    assert sample.ages(BAD).verify(change)["outcome"] == "unproven"
    result = sample.write({"greenloop.toml": 'untested_paths = ["tools/"]'}).verify(change)
    assert result["outcome"] == "verified", result["summary"]
    assert "No check covers tools/export.py." in result["proof"]["notes"]
