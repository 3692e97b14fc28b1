"""The code actions. Listing them reads what is known and starts no work."""

import re
from collections.abc import Iterator

from lsprotocol import types

from greenloop.core.findings import checker_of
from greenloop.core.state import RunState
from greenloop.core.words import count, headline
from greenloop.lsp.board import SOURCE, Mark
from greenloop.lsp.choices import Choice, choices
from greenloop.lsp.client import inert
from greenloop.lsp.desk import Desk
from greenloop.lsp.documents import Document
from greenloop.workspace.text import lines_of

_COMMENT = re.compile(r"#\s*greenloop:\s*(\S.*)")
_FIX, _REWRITE = types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite
_Placed = list[tuple[Mark, types.Range]]


def command(title: str, name: str, uri: str, **arguments: object) -> types.Command:
    return types.Command(inert(title), f"greenloop.{name}", arguments=[{"uri": uri, **arguments}])


def code_actions(
    desk: Desk, document: Document, path: str, params: types.CodeActionParams
) -> list[types.CodeAction | types.Command]:
    theirs = [each for each in params.context.diagnostics if each.source != SOURCE]
    board = desk.folder.board
    if seen := {checker_of(each.source or "") for each in theirs} - board.hidden:
        board.hidden |= seen  # the editor has shown that it runs these itself
        board.publish()
    marks = board.marks(path)
    first, last = params.range.start.line, params.range.end.line
    here = [(mark, at) for mark, at in marks if first <= at.start.line <= last]
    # A run's actions are there wherever the user asks, but light the bulb only where they matter.
    on_a_run = bool(here) or params.context.trigger_kind != types.CodeActionTriggerKind.Automatic
    offer = desk.runs.offer
    on_an_offer = on_a_run or (offer and path in offer.patch.paths)
    actions = [
        *(_on_the_offer(desk, document.uri, here) if on_an_offer else ()),
        *_on_findings(desk, document.uri, path, here, theirs),
        *(_on_the_file(document.uri, path, marks) if here else ()),
        *_on_the_text(desk, document, path, params.range),
        *(_on_the_run(desk, document.uri) if on_a_run else ()),
    ]
    only = params.context.only
    wanted = [
        a
        for a in actions
        if not only or any(f"{_kind(a.kind)}.".startswith(f"{_kind(k)}.") for k in only)
    ]
    if desk.folder.client.action_literals:
        return [*wanted]
    return [action.command for action in wanted if action.command]


def _kind(kind: object) -> object:
    return getattr(kind, "value", kind)


def _action(
    run: types.Command, kind: types.CodeActionKind = _FIX, about: types.Diagnostic | None = None
) -> types.CodeAction:
    return types.CodeAction(run.title, kind, [about] if about else None, command=run)


def _chosen(choice: Choice, uri: str, state: RunState, title: str = "") -> types.CodeAction:
    run = command(
        title or choice.title, choice.command, uri, run_id=state.run_id, **choice.arguments
    )
    return _action(run, _REWRITE if choice.name == "undo" else _FIX)


def _on_the_offer(desk: Desk, uri: str, here: _Placed) -> Iterator[types.CodeAction]:
    if offer := desk.runs.offer:
        review, take, discard = choices(offer)
        action = _chosen(take, uri, offer, desk.offer_title())
        # "Auto fix" takes the preferred action unseen.
        action.is_preferred = offer.outcome == "verified" and not offer.needs_reading
        look = _chosen(review, uri, offer)
        # VS Code lists the actions that name a diagnostic first.
        about = [desk.folder.board.diagnostic(*placed) for placed in here[:1]]
        action.diagnostics = look.diagnostics = about or None
        yield from (action, look, _chosen(discard, uri, offer))


def _on_the_file(uri: str, path: str, marks: _Placed) -> Iterator[types.CodeAction]:
    if sum(not mark.is_culprit for mark, _ in marks) > 1:
        yield _action(command("Fix all in this file with greenloop", "fix", uri, shown_in=path))


def _on_findings(
    desk: Desk, uri: str, path: str, here: _Placed, theirs: list[types.Diagnostic]
) -> Iterator[types.CodeAction]:
    board = desk.folder.board
    for mark, at in here[:5]:
        ids, about = [finding.id for finding in mark.findings], board.diagnostic(mark, at)
        if mark.is_culprit:
            yield _action(command("Fix the failing tests with greenloop", "fix", uri), about=about)
        elif mark.is_test:
            what = "this test" if len(ids) == 1 else f"these {count(len(ids), 'test')}"
            yield _action(
                command(f"Fix {what} with greenloop", "fix", uri, targets=ids), about=about
            )
            yield _action(
                command("Explain this failure", "showRun", uri, view="failure", targets=ids[:1]),
                about=about,
            )
        else:
            found = mark.findings[0]
            what = "this test" if found.kind == "test" else str(about.code)
            described = found.model_dump(exclude_defaults=True) | {"line": at.start.line + 1}
            yield _action(
                command(f"Fix {what} with greenloop", "fix", uri, diagnostics=[described]),
                about=about,
            )
    for each in theirs[:5]:
        title = f"Fix with greenloop: {headline(str(each.message), 60)}"
        yield _action(command(title, "fix", uri, diagnostics=[_described(path, each)]), about=each)


def _described(path: str, diagnostic: types.Diagnostic) -> dict[str, object]:
    source, column = diagnostic.source or "the editor", diagnostic.range.start.character + 1
    line, code = diagnostic.range.start.line + 1, str(diagnostic.code or "")
    return {
        "source": f"{source} (in the editor)",
        "id": f"{path}:{line}:{source}:{code}",
        "path": path,
        "line": line,
        "column": column,
        "code": code,
        "message": str(diagnostic.message),
    }


def _on_the_text(
    desk: Desk, document: Document, path: str, where: types.Range
) -> Iterator[types.CodeAction]:
    first, last = (
        where.start.line,
        where.end.line - (where.end.character == 0 and where.end.line > where.start.line),
    )
    lines, latest = lines_of(document.text), desk.runs.waiting
    for number, line in enumerate(lines[first : last + 1], first + 1):
        if said := _COMMENT.search(line):
            words = said[1].strip()
            if (
                latest
                and latest.outcome == "blocked"
                and latest.plan
                and words not in latest.request.goal
            ):
                yield _action(
                    command(
                        f"Answer greenloop: {headline(words, 60)}",
                        "answer",
                        document.uri,
                        run_id=latest.run_id,
                        guidance=words,
                    )
                )
            goal = (
                f"{words}\n\nThis is the `# greenloop:` comment at {path}:{number}. "
                "Remove the comment when the work is done."
            )
            yield _action(
                command(
                    f"Do what this comment says: {headline(words, 60)}",
                    "run",
                    document.uri,
                    goal=goal,
                )
            )
            return
    # Helix's cursor is always a selection of one character.
    if last > first or where.end.character - where.start.character > 1:
        selection = {"path": path, "first": first + 1, "last": last + 1}
        yield _action(
            command(
                "Change this selection with greenloop…", "run", document.uri, selection=selection
            ),
            _REWRITE,
        )


def _on_the_run(desk: Desk, uri: str) -> Iterator[types.CodeAction]:
    runs = desk.runs
    state = runs.asked_for[0].state if runs.asked_for else runs.latest
    if state and state is not runs.offer:
        for choice in choices(state):
            if choice.name != "answer" or desk.folder.client.asks_text:
                yield _chosen(choice, uri, state)
