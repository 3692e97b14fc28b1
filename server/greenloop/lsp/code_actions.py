"""The code actions: the commands that are offered in the text. Nothing runs here."""

import re
from collections.abc import Iterator

from lsprotocol import types

from greenloop.core.errors import Action
from greenloop.core.state import RunState
from greenloop.core.words import count, headline
from greenloop.lsp.client import inert
from greenloop.lsp.diagnostics import SOURCE, Placed
from greenloop.lsp.documents import Document
from greenloop.lsp.folder import Folder
from greenloop.lsp.wording import Choice, choices_for
from greenloop.session.next_actions import reason_to_read_first
from greenloop.session.offer import title_of_the_offer
from greenloop.workspace.text import lines_of

_COMMENT = re.compile(r"#\s*greenloop:\s*(\S.*)")
Offered = list[types.CodeAction | types.Command]
_Actions = Iterator[types.CodeAction]
_FIX, _REWRITE = types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite


def command(title: str, name: str, uri: str, **arguments: object) -> types.Command:
    return types.Command(inert(title), f"greenloop.{name}", arguments=[{"uri": uri, **arguments}])


def code_actions(
    folder: Folder, document: Document, path: str, params: types.CodeActionParams
) -> Offered:
    theirs = [each for each in params.context.diagnostics if each.source != SOURCE]
    folder.session.editor_shows(each.source or "" for each in theirs)
    marks = folder.diagnostics.marks(path)
    first, last = params.range.start.line, params.range.end.line
    here = [(mark, at) for mark, at in marks if first <= at.start.line <= last]
    # A run's actions are there wherever the user asks, but light the bulb only where they matter.
    is_wanted = bool(here) or params.context.trigger_kind != types.CodeActionTriggerKind.Automatic
    actions: list[types.CodeAction] = []
    offer, uri = folder.state.offer, document.uri
    if offer and (is_wanted or path in offer.patch.paths):
        actions += _on_the_offer(folder, offer, uri, here)
    actions += _on_findings(folder, uri, path, here, theirs)
    if here and sum(mark.can_be_fixed for mark, _ in marks) > 1:
        title = "Fix all in this file with greenloop"
        actions.append(_action(command(title, "fix", uri, shown_in=path)))
    actions += _on_the_text(folder, document, path, params.range)
    if is_wanted:
        actions += _on_the_run(folder, uri)
        actions += _on_values(folder, uri, path, first + 1)
    only = params.context.only
    kinds = tuple(f"{_kind(kind)}." for kind in only or ())
    wanted = [each for each in actions if not kinds or f"{_kind(each.kind)}.".startswith(kinds)]
    if folder.client.action_literals:
        return [*wanted]
    return [action.command for action in wanted if action.command]


def _kind(kind: object) -> object:
    return getattr(kind, "value", kind)


def _action(
    run: types.Command, kind: types.CodeActionKind = _FIX, about: types.Diagnostic | None = None
) -> types.CodeAction:
    return types.CodeAction(run.title, kind, [about] if about else None, command=run)


def _chosen(choice: Choice, uri: str, state: RunState, title: str = "") -> types.CodeAction:
    title = title or choice.title
    run = command(title, choice.command, uri, **choice.about(state))
    return _action(run, _REWRITE if state.fate else _FIX)


def _on_the_offer(folder: Folder, offer: RunState, uri: str, here: Placed) -> _Actions:
    about = [folder.diagnostics.diagnostic(*placed) for placed in here[:1]] or None
    choices = choices_for(offer)
    for action in (Action.APPLY, Action.APPLY_UNPROVEN):
        if action in choices:
            title = "" if offer.left_out else title_of_the_offer(folder.state)
            apply = _chosen(choices[action], uri, offer, title)
            # "Auto fix" takes the preferred action unseen.
            must_read = reason_to_read_first(offer, asked_for=True)
            is_current = not folder.state.has_moved(offer)
            apply.is_preferred = action is Action.APPLY and is_current and not must_read
            review = _chosen(choices[Action.REVIEW], uri, offer)
            # VS Code lists the actions that name a diagnostic first.
            apply.diagnostics = review.diagnostics = about
            yield from (apply, review, _chosen(choices[Action.DISCARD], uri, offer))


def _on_findings(
    folder: Folder, uri: str, path: str, here: Placed, theirs: list[types.Diagnostic]
) -> _Actions:
    for mark, at in here[:5]:
        ids = [finding.id for finding in mark.findings]
        about = folder.diagnostics.diagnostic(mark, at)
        if mark.is_culprit:
            yield _action(command("Fix the failing tests with greenloop", "fix", uri), about=about)
        elif mark.hint:
            difference, call = mark.hint.model_dump(), headline(mark.hint.call, 60)
            for side, is_old in (("new", False), ("old", True)):
                title = f"Pin the {side} behaviour of {call} with a test"
                pin = command(title, "pin", uri, difference=difference, old=is_old)
                yield _action(pin, about=about)
            title = f"Show the old and the new {call} side by side"
            yield _action(command(title, "compare", uri, difference=difference), about=about)
        elif mark.is_test:
            what = "this test" if len(ids) == 1 else f"these {count(len(ids), 'test')}"
            fix = command(f"Fix {what} with greenloop", "fix", uri, targets=ids)
            show = command("Explain this failure", "showRun", uri, view="failure", targets=ids[:1])
            yield from (_action(fix, about=about), _action(show, about=about))
        else:
            found = mark.findings[0]
            what = "this test" if found.kind == "test" else str(about.code)
            described = found.model_dump(exclude_defaults=True) | {"line": at.start.line + 1}
            fix = command(f"Fix {what} with greenloop", "fix", uri, diagnostics=[described])
            yield _action(fix, about=about)
    for each in theirs[:5]:
        title = f"Fix with greenloop: {headline(str(each.message), 60)}"
        yield _action(command(title, "fix", uri, diagnostics=[_described(path, each)]), about=each)


def _described(path: str, diagnostic: types.Diagnostic) -> dict[str, object]:
    source, column = diagnostic.source or "the editor", diagnostic.range.start.character + 1
    line, code = diagnostic.range.start.line + 1, str(diagnostic.code or "")
    name = {"source": f"{source} (in the editor)", "id": f"{path}:{line}:{source}:{code}"}
    place = {"path": path, "line": line, "column": column}
    return {**name, **place, "code": code, "message": str(diagnostic.message)}


def _on_the_text(folder: Folder, document: Document, path: str, where: types.Range) -> _Actions:
    uri, first, last = document.uri, where.start.line, where.end.line
    if where.end.character == 0 and last > first:
        last -= 1
    for number, line in enumerate(lines_of(document.text)[first : last + 1], first + 1):
        if comment := _COMMENT.search(line):
            words = comment[1].strip()
            yield from _on_a_comment(folder.state.waiting, uri, words, f"{path}:{number}")
            return
    # Helix's cursor is always a selection of one character.
    if last > first or where.end.character - where.start.character > 1:
        selection = {"path": path, "first": first + 1, "last": last + 1}
        run = command("Change this selection with greenloop…", "run", uri, selection=selection)
        yield _action(run, _REWRITE)


def _on_a_comment(waiting: RunState | None, uri: str, words: str, place: str) -> _Actions:
    asks = waiting is not None and waiting.outcome == "blocked" and waiting.plan is not None
    if waiting and asks and words not in waiting.request.goal:
        title = f"Answer greenloop: {headline(words, 60)}"
        yield _action(command(title, "answer", uri, run_id=waiting.run_id, guidance=words))
    origin = f"This is the `# greenloop:` comment at {place}."
    goal = f"{words}\n\n{origin} Remove the comment when the work is done."
    title = f"Do what this comment says: {headline(words, 60)}"
    yield _action(command(title, "run", uri, goal=goal))
    if waiting and waiting.request.goal and waiting.outcome != "blocked":
        title = f"Follow up greenloop's result: {headline(words, 60)}"
        yield _action(command(title, "run", uri, goal=goal, after=waiting.run_id))


def _on_the_run(folder: Folder, uri: str) -> _Actions:
    if (verdict := folder.state.verdict) and verdict.needs and verdict.remedies:
        yield _action(command("Allow the tests what they were denied…", "grant", uri))
    run = next(iter(folder.state.requested_runs), folder.state.latest)
    if run and run is not folder.state.offer:
        for action, choice in choices_for(run).items():
            if action not in (Action.ANSWER, Action.FOLLOW_UP) or folder.client.asks_text:
                yield _chosen(choice, uri, run)


def _on_values(folder: Folder, uri: str, path: str, line: int) -> _Actions:
    if not folder.client.shows_hints:
        return
    function = folder.function_at(path, line)
    if function and function.tests:
        yield _action(command("Show the values here in a test", "values", uri, line=line), _REWRITE)
        if folder.client.walks:
            yield _action(
                command("Walk through a test from here", "walk", uri, line=line), _REWRITE
            )
    if any(folder.state.values_wanted):
        yield _action(command("Hide the values that you asked for", "values", uri), _REWRITE)
