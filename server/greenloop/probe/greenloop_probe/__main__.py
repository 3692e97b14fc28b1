"""Opens the channel, then runs the tests with the runner that the first argument names."""

import gc
import signal
import sys


def main() -> None:
    del sys.path[0]  # this folder
    runner, collects = sys.argv.pop(1), gc.isenabled()
    gc.disable()  # pytest's imports make many objects and no garbage.
    from greenloop_probe import channel

    channel.connect()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a parent may have ignored it
    sys.setrecursionlimit(sys.getrecursionlimit() + 4)  # our frames are not the tests' to pay for
    if runner == "pytest" and (reason := _why_pytest_is_unusable()):
        channel.send("unusable", reason=reason)
        return
    if runner == "pytest":
        from greenloop_probe.plugin import report_end, run
    else:
        from greenloop_probe.unit import report_end, run
    from greenloop_probe.failures import describe

    # This pair moves pytest's objects to the oldest generation at no cost. They must not stay
    # frozen: the recorder, and a test that looks for leaks, would then not see them.
    gc.freeze()
    gc.unfreeze()
    if collects:
        gc.enable()
    status, escaped = 1, None
    try:
        run(runner)
        status = 0
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        raise
    except Exception as error:
        escaped = error
        channel.send("aborted", failure=describe(error))
        raise
    finally:
        report_end(int(status), escaped)


def _why_pytest_is_unusable() -> str:
    try:
        # Before the project is on the path, so that no file of it can pose as pytest.
        import pytest
    except ImportError as error:
        return f"pytest cannot be imported ({error})"
    is_old = int(pytest.__version__.split(".")[0]) < 7
    return f"pytest {pytest.__version__} is older than pytest 7" if is_old else ""


if __name__ == "__main__":
    main()
