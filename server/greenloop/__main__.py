"""`python -m greenloop`."""

import sys

if __name__ == "__main__":
    # Python puts the working folder first, where a project's `statistics.py` would pose as ours.
    if not sys.flags.safe_path:
        del sys.path[0]
    from greenloop.cli.main import main

    main()
