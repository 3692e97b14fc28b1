"""The code actions: the commands that are offered in the text. Nothing runs here."""

import re

from lsprotocol import types

from greenloop.core.errors import Action
from greenloop.core.state import RunState
from greenloop.core.words import count, headline
from greenloop.lsp.client import inert
from greenloop.lsp.diagnostics import SOURCE, diagnostic_of
from greenloop.lsp.documents import Document
from greenloop.lsp.folder import Folder, Placed
from greenloop.lsp.wording import Choice, choices_for
from greenloop.session.next_actions import reason_to_read_first
from greenloop.session.views import Mark
from greenloop.workspace.text import lines_of

_COMMENT = re.compile(r"#\s*greenloop:\s*(\S.*)")
Offered = list[types.CodeAction | types.Command]
_FIX, _REWRITE = types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite


def command(title: str, name: str, uri: str, **arguments: object) -> types.Command:
    return types.Command(inert(title), f"greenloop.{name}", arguments=[{"uri": uri, **arguments}])


def code_actions(
    folder: Folder, path: str, document: Document, params: types.CodeActionParams
) -> Offered:
    theirs = [each for each in params.context.diagnostics if each.source != SOURCE]
    folder.session.hide_checkers(each.source or "" for each in theirs)
    marks, offer = folder.placed_marks(path), folder.state.offer
    first, last = params.range.start.line, params.range.end.line
    here = [(mark, at) for mark, at in marks if first <= at.start.line <= last]
    # A run's actions are there wherever the user asks, but light the bulb only where they matter.
    is_wanted = bool(here) or params.context.trigger_kind != types.CodeActionTriggerKind.Automatic
    bulb = _Lightbulb(folder, path, document)
    if offer and (is_wanted or path in offer.patch.paths):
        bulb.on_the_offer(offer, here)
    for mark, at in here[:5]:
        bulb.on_a_mark(mark, at)
    for diagnostic in theirs[:5]:
        bulb.on_anothers_diagnostic(diagnostic)
    if here and sum(mark.can_be_fixed for mark, _ in marks) > 1:
        bulb.add("Fix all in this file with greenloop", "fix", shown_in=path)
    bulb.on_the_text(params.range)
    if is_wanted:
        bulb.on_the_run()
        bulb.on_values(first + 1)
    kinds = tuple(f"{_kind(kind)}." for kind in params.context.only or ())
    wanted = [a for a in bulb.actions if not kinds or f"{_kind(a.kind)}.".startswith(kinds)]
    if folder.client.action_literals:
        return [*wanted]
    return [action.command for action in wanted if action.command]


def _kind(kind: object) -> object:
    return getattr(kind, "value", kind)


class _Lightbulb:
    def __init__(self, folder: Folder, path: str, document: Document) -> None:
        self._folder, self._path, self._document = folder, path, document
        self._state, self._client = folder.state, folder.client
        self.actions: list[types.CodeAction] = []

    def add(
        self,
        title: str,
        name: str,
        about: types.Diagnostic | None = None,
        kind: types.CodeActionKind = _FIX,
        **arguments: object,
    ) -> None:
        run = command(title, name, self._document.uri, **arguments)
        diagnostics = [about] if about else None
        self.actions.append(types.CodeAction(run.title, kind, diagnostics, command=run))

    def _add_choice(
        self, choice: Choice, run: RunState, about: types.Diagnostic | None = None, title: str = ""
    ) -> None:
        kind = _REWRITE if run.fate else _FIX
        self.add(title or choice.title, choice.command, about, kind, **choice.about(run))

    def on_the_offer(self, offer: RunState, here: Placed) -> None:
        choices = choices_for(offer)
        if apply := choices.get(Action.APPLY) or choices.get(Action.APPLY_UNPROVEN):
            # VS Code lists the actions that name a diagnostic first.
            about = diagnostic_of(self._folder, *here[0]) if here else None
            self._add_choice(apply, offer, about, "" if offer.left_out else self._state.offer_title)
            # "Auto fix" takes the preferred action unseen.
            must_read = reason_to_read_first(offer, asked_for=True) or self._state.has_moved(offer)
            self.actions[-1].is_preferred = Action.APPLY in choices and not must_read
            self._add_choice(choices[Action.REVIEW], offer, about)
            self._add_choice(choices[Action.DISCARD], offer)

    def on_a_mark(self, mark: Mark, at: types.Range) -> None:
        about, found = diagnostic_of(self._folder, mark, at), mark.findings[0]
        if mark.is_culprit:
            self.add("Fix the failing tests with greenloop", "fix", about)
        elif mark.hint:
            difference, call = mark.hint.model_dump(), headline(mark.hint.call, 60)
            for side in ("new", "old"):
                title = f"Pin the {side} behaviour of {call} with a test"
                self.add(title, "pin", about, difference=difference, old=side == "old")
            title = f"Show the old and the new {call} side by side"
            self.add(title, "compare", about, difference=difference)
        elif mark.is_test:
            ids = [finding.id for finding in mark.findings]
            what = "this test" if len(ids) == 1 else f"these {count(len(ids), 'test')}"
            self.add(f"Fix {what} with greenloop", "fix", about, targets=ids)
            self.add("Explain this failure", "showRun", about, view="failure", targets=ids[:1])
        else:
            what = "this test" if found.kind == "test" else str(about.code)
            described = found.model_dump(exclude_defaults=True) | {"line": at.start.line + 1}
            self.add(f"Fix {what} with greenloop", "fix", about, diagnostics=[described])

    def on_anothers_diagnostic(self, about: types.Diagnostic) -> None:
        source, column = about.source or "the editor", about.range.start.character + 1
        path, line, code = self._path, about.range.start.line + 1, str(about.code or "")
        name = {"source": f"{source} (in the editor)", "id": f"{path}:{line}:{source}:{code}"}
        place = {"path": path, "line": line, "column": column}
        described = {**name, **place, "code": code, "message": str(about.message)}
        title = f"Fix with greenloop: {headline(str(about.message), 60)}"
        self.add(title, "fix", about, diagnostics=[described])

    def on_the_text(self, where: types.Range) -> None:
        first, last = where.start.line, where.end.line
        if where.end.character == 0 and last > first:
            last -= 1
        for number, line in enumerate(lines_of(self._document.text)[first : last + 1], first + 1):
            if comment := _COMMENT.search(line):
                self._on_a_comment(comment[1].strip(), number)
                return
        # Helix's cursor is always a selection of one character.
        if last > first or where.end.character - where.start.character > 1:
            lines = {"path": self._path, "first": first + 1, "last": last + 1}
            self.add("Change this selection with greenloop…", "run", kind=_REWRITE, selection=lines)

    def _on_a_comment(self, words: str, line: int) -> None:
        run, brief = self._state.waiting, headline(words, 60)
        if run and run.outcome == "blocked" and run.plan and words not in run.request.goal:
            self.add(f"Answer greenloop: {brief}", "answer", run_id=run.run_id, guidance=words)
        origin = f"This is the `# greenloop:` comment at {self._path}:{line}."
        goal = f"{words}\n\n{origin} Remove the comment when the work is done."
        self.add(f"Do what this comment says: {brief}", "run", goal=goal)
        if run and run.request.goal and run.outcome != "blocked":
            self.add(f"Follow up greenloop's result: {brief}", "run", goal=goal, after=run.run_id)

    def on_the_run(self) -> None:
        if (verdict := self._state.verdict) and verdict.needs and verdict.remedies:
            self.add("Allow the tests what they were denied…", "grant")
        run = next(iter(self._state.requested_runs), self._state.latest)
        if run and run is not self._state.offer:
            for action, choice in choices_for(run).items():
                if action not in (Action.ANSWER, Action.FOLLOW_UP) or self._client.asks_text:
                    self._add_choice(choice, run)

    def on_values(self, line: int) -> None:
        if not self._client.shows_hints:
            return
        function = self._folder.function_at(self._path, line)
        if function and function.tests:
            self.add("Show the values here in a test", "values", kind=_REWRITE, line=line)
            if self._client.walks:
                self.add("Walk through a test from here", "walk", kind=_REWRITE, line=line)
        if any(self._state.values_wanted):
            self.add("Hide the values that you asked for", "values", kind=_REWRITE)
