"""Opens the channel, then runs pytest as `python -m pytest` would, with our plugin."""

import gc
import runpy
import signal
import sys


def main() -> None:
    del sys.path[0]  # this folder
    collects = gc.isenabled()
    gc.disable()  # pytest's imports make many objects and no garbage.
    from greenloop_probe import channel

    channel.connect()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a parent may have ignored it
    sys.setrecursionlimit(sys.getrecursionlimit() + 4)  # our frames are not the tests' to pay for
    try:
        # Before the project is on the path, so that no file of it can pose as pytest.
        import pytest
    except ImportError as error:
        channel.send("unusable", reason=f"pytest cannot be imported ({error})")
        return
    if int(pytest.__version__.split(".")[0]) < 7:
        channel.send("unusable", reason=f"pytest {pytest.__version__} is older than pytest 7")
        return
    # This pair moves pytest's objects to the oldest generation at no cost. They must not stay
    # frozen: the recorder, and a test that looks for leaks, would then not see them.
    gc.freeze()
    gc.unfreeze()
    if collects:
        gc.enable()
    from greenloop_probe.redirect import put_cwd_on_the_path

    put_cwd_on_the_path()
    sys.argv[1:1] = ["-p", "greenloop_probe.plugin"]
    status, escaped = 1, None
    try:
        runpy.run_module("pytest", run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        raise
    except Exception as error:
        from greenloop_probe.failures import describe

        escaped = error
        channel.send("aborted", failure=describe(error))
        raise
    finally:
        if plugin := sys.modules.get("greenloop_probe.plugin"):
            plugin.report_end(int(status), escaped)


if __name__ == "__main__":
    main()
