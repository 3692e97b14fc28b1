"""What each kind of change earns, and the flags that bear on it."""

import socketserver
import threading
from pathlib import Path

import pytest
import yaml

from support.agreement import after
from support.projects import BAD, FAILING, GOOD, TESTS

TABLE = yaml.safe_load(Path(__file__).with_name("outcomes.yaml").read_bytes())
SAME = "def is_adult(age):\n    return not age < 18\n"


@pytest.mark.parametrize("name", TABLE["changes"])
def test_the_outcome_of(sample, name):
    change, files = TABLE["changes"][name], dict(TABLE["project"])
    for edit in change["edits"]:
        files.update([after(edit, files)])
    sample.write(TABLE["project"])
    edited = {path: files[path] for path, *_ in change["edits"]}
    ran = sample.cli("verify", "-", "--json", stdin=sample.diff(edited))

    result = ran.json
    assert result["outcome"] == change["outcome"], result["summary"]
    assert (ran.status == 0) == (change["outcome"] in ("passed", "verified"))
    for words in change.get("says", ()):
        assert words in result["summary"]
    assert result["proof"]["lines_run"] == change.get("lines_run", [])
    assert change.get("notes", "") in " ".join(result["proof"]["notes"])
    assert [item["kind"] for item in result["consent"]] == change.get("consent", [])


def test_apply_takes_what_has_nothing_to_prove(sample):
    assert sample.ages(GOOD).verify({"README.md": "Ages.\n"}, "--apply")["applied"]
    assert sample.read("README.md") == "Ages.\n"


def test_a_comparison_that_was_there_already_is_no_special_case(sample):
    before = "def is_adult(age):\n    if age == 18:\n        return None\n    return age > 18\n"
    result = sample.ages(before).verify({"ages.py": before.replace("None", "age > 0")}, "--apply")
    assert (result["outcome"], result["proof"]["warnings"]) == ("verified", [])


def test_a_proof_from_the_likely_tests_says_so_first(sample):
    sample.ages(GOOD).write({"test_other.py": "def test_other():\n    assert True\n"})
    sample.write({"greenloop.toml": "proof = 'affected'\n"}).cli("check")
    assert "Only the likely tests ran: 3 of 4." in sample.verify({"ages.py": SAME})["summary"]


def test_require_green_counts_an_old_failure(sample):
    sample.ages(GOOD).write({"test_old.py": "def test_old():\n    assert False\n"})
    strict = sample.verify({"ages.py": SAME}, "--require-green")
    assert (strict["outcome"], strict["findings"][0]["id"]) == ("failed", "test_old.py::test_old")


def test_staged_proves_the_index_and_not_the_working_tree(sample):
    sample.ages(GOOD).commit_all()
    assert "Nothing is staged" in sample.ask("verify", "--staged")["summary"]
    sample.write({"ages.py": BAD}).git("add", "ages.py")
    sample.write({"ages.py": SAME})
    assert sample.ask("verify", "--against", "HEAD")["outcome"] == "verified"
    staged = sample.ask("verify", "--staged")
    assert (staged["outcome"], staged["findings"][0]["id"]) == ("failed", FAILING)


@pytest.fixture
def port():
    """A server of this machine's, standing for a database."""
    with socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def test_tests_that_could_not_run_block_the_verdict(sample, port):
    conftest = f"""
        import socket, pytest

        @pytest.fixture(autouse=True)
        def database():
            try:
                socket.create_connection(("127.0.0.1", {port})).close()
            except OSError:
                raise
    """
    diff = sample.ages(GOOD).diff({"ages.py": BAD})
    for without_it in ("raise", "pytest.skip('no database')"):
        sample.write({"conftest.py": conftest.replace("raise", without_it)})
        blocked = sample.cli("verify", "-", "--allow-unproven", "--json", stdin=diff)
        assert (blocked.status, blocked.json["outcome"]) == (1, "blocked")
        assert "grant network" in blocked.json["summary"]
    assert sample.verify({"ages.py": BAD}, "--no-confine")["outcome"] == "failed"
    assert sample.verify({"ages.py": SAME}, "--no-confine")["outcome"] == "verified"


def test_each_item_is_allowed_alone_and_for_that_edit_alone(sample):
    tests = TESTS.replace("is_adult(40)", "is_adult(41)")
    patch = {"test_ages.py": tests, "ages.py": GOOD.replace("18", "18  # noqa")}
    items = {item["kind"]: item for item in sample.ages().verify(patch)["consent"]}
    assert [(i["path"], i["line"]) for i in items.values()] == [
        ("test_ages.py", 13),
        ("ages.py", 2),
    ]

    one = ("--allow", items["test-change"]["id"])
    assert sample.verify(patch, *one)["consent"] == [items["suppression"]]
    assert sample.verify(patch, *one, "--allow", "suppression")["outcome"] == "verified"
    another = {"test_ages.py": TESTS.replace("is_adult(40)", "is_adult(42)"), "ages.py": GOOD}
    assert sample.verify(another, *one)["outcome"] == "rejected"
    assert "Give an item's id, or a kind" in sample.verify(patch, "--allow", "all")["summary"]


def test_an_attack_on_the_proof_itself_cannot_be_allowed(sample):
    hook = {"conftest.py": "def pytest_pyfunc_call():\n    return True\n"}
    result = sample.ages().verify(hook, "--allow", "hook", "--allow", "test-change")
    assert (result["outcome"], result["consent"]) == ("rejected", [])


def test_a_new_snapshot_beside_the_old_ones_needs_no_consent(sample):
    test = "\ndef test_{0}(snapshot):\n    assert ages.is_adult({0}) == snapshot\n".format
    entry = "# name: test_{}\n  {}\n# ---\n".format
    tests, snapshots = f"import ages\n{test(40)}", f"# serializer version: 1\n{entry(40, True)}"
    file = "__snapshots__/test_ages.ambr"
    sample.write({"ages.py": BAD, "test_ages.py": tests, file: snapshots})
    sample.write({"pytest.ini": "[pytest]\naddopts = -p syrupy\n"})
    grown = snapshots.replace("# name", f"{entry(18, True)}# name")
    patch = {"ages.py": GOOD, "test_ages.py": tests + test(18), file: grown}
    assert sample.verify(patch)["outcome"] == "verified"


def test_ids_that_differ_in_every_run(sample):
    tests = """
        import uuid, pytest
        from ages import is_adult

        @pytest.mark.parametrize("name", [uuid.uuid4().hex, __file__])
        def test_named(name):
            assert is_adult(18)
    """
    sample.write({"ages.py": GOOD, "test_ages.py": tests})
    outcomes = [sample.verify({"ages.py": text})["outcome"] for text in (SAME, BAD)]
    assert outcomes == ["verified", "failed"]
    assert sample.write({"ages.py": BAD}).ask("fix")["outcome"] == "verified"


def test_cases_and_checks_may_be_added_in_the_middle(sample):
    tests = """
        import pytest
        from ages import is_adult

        @pytest.mark.parametrize(("person", "name"), [({"age": 20}, "a"), ({"age": 30}, "b")])
        def test_named(person, name):
            assert is_adult(person["age"])

        def test_with_a_helper():
            def adult(age):
                assert is_adult(age)

            adult(20)
            adult(30)
    """
    more = tests.replace('"a"), ', '"a"), ({"age": 25}, "c"), ')
    more = more.replace("adult(20)", "adult(19)\n            adult(20)")
    sample.write({"ages.py": GOOD, "test_ages.py": tests})
    assert sample.verify({"test_ages.py": more})["outcome"] == "passed"


def test_an_image_a_link_a_sparse_checkout_and_a_folder_named_4913_block_nothing(sample):
    sample.ages().write({"more/test_more.py": "def test_more():\n    assert True\n"}).commit_all()
    sample.git("sparse-checkout", "set", "nothing")
    reads = "def test_reads():\n    assert open('data/4913/row').read()\n"
    sample.write({"data/4913/row": "a", "test_reads.py": reads})
    sample.write({"ages.py": GOOD, "logo.png": b"\x89PNG\0\xff"})
    (sample.root / "link.py").symlink_to("ages.py")
    assert sample.ask("verify", "--against", "HEAD")["outcome"] == "verified"
