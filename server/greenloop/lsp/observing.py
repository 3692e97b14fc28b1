"""The commands that look into a test: its values, a walk through it, or a debugger."""

from greenloop.core.errors import GreenloopError
from greenloop.history.summary import Json
from greenloop.lsp.adapter import serve_walk
from greenloop.lsp.arguments import Arguments
from greenloop.lsp.folder import Folder
from greenloop.lsp.suite import described
from greenloop.lsp.walk_view import WalkView
from greenloop.session.events import ValuesWanted
from greenloop.session.walking import begin_walk, tests_to_choose_from


class Observing:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._session, self._state = folder.session, folder.state

    async def values(self, given: Arguments) -> None:
        wanted = ValuesWanted(tests=given.targets)
        if given.line is not None:
            path, document = self._folder.open_file(given.uri)
            wanted = ValuesWanted(given.targets, path, given.line, document.text)
        self._session.show_values(wanted)

    async def walk(self, given: Arguments) -> Json:
        """Of several tests, it returns the choice. With `view` `none` it does so for one too."""
        place, borrow = None, self._session.borrow_between_checks
        self._session.check_unless_current(given.targets)
        await self._session.wait_for_check()
        if given.line is not None and self._state.checked:
            path, _ = self._folder.open_file(given.uri)
            line = self._folder.locations.tracker(self._state.checked, path).line_then(given.line)
            if line is None:
                raise GreenloopError("That line has changed since the tests ran. Save it first.")
            place = path, line
        tests = await tests_to_choose_from(borrow, given.targets, place)
        if len(tests) > 1 or given.view == "none":
            return {
                "tests": [described(self._state, self._folder.locations, t, None) for t in tests]
            }
        walk = await begin_walk(borrow, tests[0], place)
        view = WalkView(self._folder, walk, walk.start(place))
        return await serve_walk(self._folder, view) | {"test": walk.test}

    async def debug(self, given: Arguments) -> Json:
        return (await self._session.debugging(given.targets))._asdict()
