"""pytest reports a shared fixture's failed teardown on whichever test happens to run last."""

from support import agreement

DOORS = """
    import pytest

    import doors

    @pytest.fixture(scope="{scope}")
    def door():
        yield
        assert doors.close() == "closed"

    def test_in(door):
        assert True

    def test_out(door):
        assert True
"""
# The cheapest tests run first, and these times put the hall's between the two of the doors.
SECONDS = """
    import pytest

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(report):
        times = {"test_closed": 0.03, "test_in": 0.1}
        report.duration = times.get(report.nodeid.partition("::")[2], 0)
"""
LAMPS = "import lamps\n\ndef test_lamp():\n    assert lamps.light()\n"
AJAR, STUCK, CLOSED = (f"def close():\n    return '{how}'\n" for how in ("ajar", "stuck", "closed"))


def house(sample, scope):
    files = {"doors.py": CLOSED, "lamps.py": "def light():\n    return 1\n"}
    return sample.write(
        {**files, "test_doors.py": DOORS.format(scope=scope), "test_lamps.py": LAMPS}
    )


async def test_that_of_a_module_is_blamed_on_the_test_that_plain_pytest_blames(sample):
    house(sample, "module").replace("test_doors.py", "def test_out", "def test_close")
    editor = await agreement.open_for_agreement(sample)
    try:
        # The last test is named after the edited function, so it is moved to the front.
        for text in (AJAR, STUCK, CLOSED):
            edited = await agreement.compare(editor, "doors.py", text)
            assert edited.plain.is_red == (text != CLOSED)
            assert edited.quick == edited.settled == edited.plain, text
    finally:
        await editor.quit()


async def test_it_is_blamed_once_though_another_files_test_runs_in_between(sample):
    house(sample, "module").replace("test_doors.py", "def test_out", "def test_close")
    sample.write({"test_doors.py": sample.read("test_doors.py").replace("True", "doors.close()")})
    between = "import doors\n\ndef test_closed():\n    assert doors.close()\n"
    sample.write({"test_hall.py": between, "conftest.py": SECONDS})
    editor = await agreement.open_for_agreement(sample)
    try:
        edited = await agreement.compare(editor, "doors.py", AJAR)
        assert edited.quick == edited.plain == (True, {"test_doors.py::test_close"})
    finally:
        await editor.quit()


async def test_that_of_the_session_stays_red_through_edits_elsewhere(sample):
    editor = await agreement.open_for_agreement(house(sample, "session"))
    try:
        lamps = [("lamps.py", f"def light():\n    return {watts}\n") for watts in (2, 3)]
        for path, text in [("doors.py", AJAR), *lamps, ("doors.py", CLOSED)]:
            edited = await agreement.compare(editor, path, text)
            assert edited.quick.is_red == edited.plain.is_red == (text != CLOSED), text
            assert edited.settled == edited.plain, text
    finally:
        await editor.quit()


def test_a_check_in_a_terminal_remembers_that_of_the_session(sample):
    house(sample, "session").write({"doors.py": AJAR})
    assert sample.ask("check", "--quick")["outcome"] == "failed"

    sample.replace("lamps.py", "1", "2")
    assert agreement.plain_pytest(sample.root).is_red
    assert sample.ask("check", "--quick")["outcome"] == "failed"

    sample.write({"doors.py": CLOSED})
    assert sample.ask("check", "--quick")["findings"] == []


def test_a_test_that_spoils_it_runs_again_though_it_is_not_the_last_to_use_it(sample):
    conftest = """
        import pytest

        @pytest.fixture(scope="session")
        def taps():
            left_running = []
            yield left_running
            assert not left_running

        @pytest.fixture
        def drain():
            yield
            raise OSError("blocked")
    """
    files = {
        "conftest.py": conftest,
        "test_bath.py": "def test_bath(taps):\n    taps.append('hot')\n",
        "test_sink.py": "def test_sink(taps):\n    pass\n",
        "test_yard.py": "def test_yard(drain):\n    pass\n",  # Two teardowns fail after this one.
    }
    assert sample.write(files).ask("check", "--quick")["outcome"] == "failed"

    sample.replace("test_yard.py", "drain", "")
    assert agreement.plain_pytest(sample.root).is_red
    assert sample.ask("check", "--quick")["outcome"] == "failed"

    sample.replace("test_bath.py", "taps.append('hot')", "pass")
    assert sample.ask("check", "--quick")["findings"] == []


def test_the_failed_teardown_of_one_test_makes_no_other_run(sample):
    last = """
        import pytest

        @pytest.fixture
        def drain(tmp_path):
            yield
            raise OSError("blocked")

        def test_yard(drain):
            pass
    """
    first = "def test_bath(tmp_path):\n    pass\n"
    sample.write({"test_bath.py": first, "test_yard.py": last}).ask("check", "--quick")

    result = sample.write({"notes.txt": "Call a plumber."}).ask("check", "--quick")
    assert (result["outcome"], result["tests_run"]) == ("failed", 1)


def test_that_of_one_parameter_is_remembered_though_it_fails_the_next_ones_set_up(sample):
    conftest = """
        import pytest

        @pytest.fixture(scope="session")
        def door(request):
            yield
            assert request.param != "front"
    """
    test = """
        import pytest

        @pytest.mark.parametrize("door", ["WHICH"], indirect=True)
        def test_door(door):
            pass
    """
    front, back = test.replace("WHICH", "front"), test.replace("WHICH", "back")
    sample.write({"conftest.py": conftest, "test_a.py": front, "test_b.py": back})
    assert sample.ask("check", "--quick")["outcome"] == "failed"

    sample.write({"notes.txt": "Call a joiner."})
    assert agreement.plain_pytest(sample.root).is_red
    assert sample.ask("check", "--quick")["outcome"] == "failed"
