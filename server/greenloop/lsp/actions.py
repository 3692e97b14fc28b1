"""The code actions. Listing them reads what is known and starts no work."""

import re
from collections.abc import Iterator

from lsprotocol import types

from greenloop.core.words import count, headline
from greenloop.lsp.board import SOURCE
from greenloop.lsp.client import inert
from greenloop.lsp.desk import Desk
from greenloop.lsp.documents import Document
from greenloop.lsp.places import lines_of

_COMMENT = re.compile(r"#\s*greenloop:\s*(\S.*)")
_FIX, _REWRITE = types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite


def command(title: str, name: str, uri: str, **arguments: object) -> types.Command:
    return types.Command(inert(title), f"greenloop.{name}", arguments=[{"uri": uri, **arguments}])


def code_actions(
    desk: Desk, document: Document, path: str, params: types.CodeActionParams
) -> list[types.CodeAction | types.Command]:
    theirs = [each for each in params.context.diagnostics if each.source != SOURCE]
    board = desk.folder.board
    if board.shows_lint and any((each.source or "").lower() == "ruff" for each in theirs):
        board.shows_lint = False  # the editor has shown that it runs ruff itself
        board.publish()
    actions = [
        *_on_the_result(desk, document.uri),
        *_on_findings(desk, document.uri, path, params.range, theirs),
        *_on_the_text(desk, document, path, params.range),
        *_on_the_run(desk, document.uri),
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


def _on_the_result(desk: Desk, uri: str) -> Iterator[types.CodeAction]:
    if offer := desk.runs.offer:
        proven, run_id = offer.outcome == "verified", offer.run_id
        take = _action(
            command(desk.offer_title(), "apply", uri, run_id=run_id, allow_unproven=not proven)
        )
        take.is_preferred = proven
        yield take
        yield _action(
            command("Review the change and its proof", "showRun", uri, run_id=run_id, view="diff")
        )
        yield _action(command("Discard the change", "discard", uri, run_id=run_id))


def _on_findings(
    desk: Desk, uri: str, path: str, where: types.Range, theirs: list[types.Diagnostic]
) -> Iterator[types.CodeAction]:
    board = desk.folder.board
    marks = board.marks(path)
    here = [(mark, at) for mark, at in marks if where.start.line <= at.start.line <= where.end.line]
    for mark, at in here[:5]:
        ids, about = [finding.id for finding in mark.findings], board.diagnostic(mark, at)
        if mark.is_test:
            what = "this test" if len(ids) == 1 else f"these {count(len(ids), 'test')}"
            yield _action(
                command(f"Fix {what} with greenloop", "fix", uri, targets=ids), about=about
            )
            yield _action(
                command("Explain this failure", "showRun", uri, view="failure", targets=ids[:1]),
                about=about,
            )
        else:
            described = _described(path, about, mark.findings[0].source, mark.findings[0].column)
            yield _action(
                command(f"Fix {about.code} with greenloop", "fix", uri, diagnostics=[described]),
                about=about,
            )
    for each in theirs[:5]:
        title = f"Fix with greenloop: {headline(str(each.message), 60)}"
        described = _described(
            path, each, each.source or "the editor", each.range.start.character + 1
        )
        yield _action(command(title, "fix", uri, diagnostics=[described]), about=each)
    if here and len(marks) > 1:
        yield _action(command("Fix all in this file with greenloop", "fix", uri, targets=[path]))


def _described(
    path: str, diagnostic: types.Diagnostic, source: str, column: int | None
) -> dict[str, object]:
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
    lines, latest = lines_of(document.text), desk.runs.latest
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
    for run in desk.runs.asked_for[:1]:
        yield _action(command("Cancel the greenloop run", "cancel", uri, run_id=run.id))
    state = desk.runs.latest
    if state is None or desk.runs.asked_for or state.fate in ("discarded", "undone"):
        return
    about = {"run_id": state.run_id}
    if state.fate == "applied":
        yield _action(command("Undo greenloop's change", "undo", uri, **about), _REWRITE)
    elif state.outcome == "planned":
        yield _action(command("Run greenloop's plan", "resume", uri, **about))
        yield _action(command("Edit greenloop's plan", "showRun", uri, view="plan", **about))
    elif state.outcome in ("failed", "rejected"):
        yield _action(command("Retry the greenloop run", "retry", uri, **about))
        if state.reflection:
            other = state.reflection.alternative
            if not all(attempt.one_off for attempt in state.attempts):
                yield _action(
                    command(
                        f"Retry with the alternative: {headline(other, 60)}",
                        "retry",
                        uri,
                        guidance=other,
                        **about,
                    )
                )
            yield _action(
                command("Show the reflection", "showRun", uri, view="reflection", **about)
            )
        yield _action(command("Dismiss the greenloop run", "discard", uri, **about))
