"""What a model is shown: chooses the context within a budget, and renders the prompt files."""

import ast
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import jinja2

from greenloop.agents.names import identifiers_in
from greenloop.config import Settings
from greenloop.core.conversation import Place, Span
from greenloop.core.errors import Refused
from greenloop.core.feedback import AgentBrief
from greenloop.core.findings import Baseline, Finding, Suspect
from greenloop.core.plan import ANYWHERE
from greenloop.core.protocols import AgentWorkbench
from greenloop.core.state import RunState
from greenloop.core.words import CHARS_PER_TOKEN, clip, count, fenced, headline, some
from greenloop.runner.ids import covers, is_test_module
from greenloop.source.syntax import FunctionNode, parse_or_empty
from greenloop.workspace.replace import numbered
from greenloop.workspace.spelling import folders_of
from greenloop.workspace.text import is_binary, legible, read_text, split_lines

_AROUND = 10  # lines on each side of a place
_TOP_SUSPECTS = 12
_MOST_NAMED = 5
_PLACE = re.compile(r"(.+?):(\d{1,9}).*")
_FAINT = 0.05  # of the best score
# These are lines. A short file is always shown whole, and a long one if it is named.
_SHORT_FILE, _LONG_FILE, _LONG_DEFINITION, _IMPORTS = 80, 400, 150, 30
_FILE_NAME = re.compile(r"([\w./-]*[\w-][./]\w+|\w+file\b)(?::(\d{1,9}))?")
_ASSET = re.compile(r".*\.(png|jpe?g|gif|svg|webp|ico|eot|ttf|woff2?|mo|po|map|min\.\w+)")
_PROMPTS = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("prompts")),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PROMPTS.filters["fenced"] = fenced


def read_file(workbench: AgentWorkbench, path: str) -> str | None:
    """Its secrets are still in it. What is quoted from a file comes from `shown_lines`."""
    try:
        data = workbench.read(workbench.resolve(path))
    except Refused:
        return None
    return None if data is None or is_binary(data) else legible(read_text(data, path))


def shown_lines(workbench: AgentWorkbench, path: str) -> list[str]:
    return split_lines(workbench.redact(read_file(workbench, path) or ""))


def place_named(name: str, workbench: AgentWorkbench) -> Place | None:
    """The line that a model means by `file:line`, if there is one."""
    match = _PLACE.fullmatch(name.removeprefix("./"))
    if not match:
        return None
    path, line = match[1], int(match[2])
    lines = shown_lines(workbench, path)
    if not 0 < line <= len(lines):
        return None
    return Place(path=path, line=line, text=headline(lines[line - 1]))


class Context:
    """What `_context.md` shows. `code` and `outline` are their shares of the room, in per cent."""

    def __init__(
        self,
        workbench: AgentWorkbench,
        baseline: Baseline,
        spans: Sequence[Span],
        goal: str,
        settings: Settings,
        tokens: int,
        code: int,
        outline: int,
    ) -> None:
        room, near = tokens * CHARS_PER_TOKEN, {each.path for each in spans}
        shown = [workbench.as_shown(each) for each in baseline.targets or baseline.findings]
        culprits = [workbench.as_shown(c) for c in baseline.culprits if not workbench.hides(c.path)]
        self.test_runner = baseline.test_runner
        self.failures = _failures(shown, baseline.suspects, room // 5)
        self.culprits = [f"{c.path}:{c.line}: {headline(c.message)}" for c in culprits[:5]]
        self.code = _excerpts(workbench, spans, room * code // 100)
        self.suspects = _ranking(workbench, _likeliest(baseline), self.code, room // 25)
        self.outline = _outline(workbench, near, self.code, goal, room * outline // 100)
        self.documents = _documents(workbench, settings, near, room // 5)


def briefing(
    template: str, brief: AgentBrief, workbench: AgentWorkbench, settings: Settings, tokens: int
) -> str:
    """An executor's first message. The planner has looked around, so the room goes to code."""
    task, baseline, drafted = brief.task, brief.state.baseline, workbench.with_draft()
    goal, named = brief.goal, map(_PLACE.fullmatch, task.evidence)
    spans = [_around(match[1], int(match[2])) for match in named if match]
    spans += _suspected(baseline) if baseline.targets else []
    spans += brief.state.read
    if brief.state.request.goal:
        spans += _named_by(goal, drafted)
        placed = {each.path for each in spans}
        for path in (each for each in task.files if each not in placed):
            is_long = len(shown_lines(drafted, path)) > _LONG_FILE  # Its top would be a guess.
            spans.append(_top_of(path, 2 * _IMPORTS if is_long else _LONG_FILE))
    if ANYWHERE not in task.files and not baseline.targets:
        aims = task.done_when.items if task.done_when else ()
        concerns = [
            each
            for each in baseline.findings
            if each.path in task.files or any(covers(name, each.id) for name in aims)
        ]
        baseline = baseline.model_copy(update={"findings": tuple(concerns)})
    outline = 15 if ANYWHERE in task.files else 4
    context = Context(drafted, baseline, spans, goal, settings, tokens, code=55, outline=outline)
    kept = clip(workbench.redact(workbench.diff(workbench.draft)), tokens)
    return render(template, brief=brief, context=context, kept=kept, clip=clipper(workbench))


def clipper(workbench: AgentWorkbench) -> Callable[[str, int], str]:
    """A secret that has been cut in two could no longer be found, so redaction comes first."""
    return lambda text, limit: clip(workbench.redact(text), limit)


def for_an_adviser(
    role: str, state: RunState, workbench: AgentWorkbench, settings: Settings, tokens: int
) -> Context:
    baseline, goal = state.baseline, state.request.title
    if role in ("reviewer", "proposer"):  # The diff has the code that matters.
        baseline = Baseline(targets=baseline.targets, test_runner=baseline.test_runner)
        spans = [_top_of(path) for path in workbench.done.paths]
        return Context(workbench, baseline, spans, goal, settings, tokens // 2, code=0, outline=0)
    spans = [] if baseline.targets else _named_by(goal, workbench)
    spans += [*_suspected(baseline), *state.read]
    outline = 4 if role == "reflector" else 20
    return Context(workbench, baseline, spans, goal, settings, tokens, code=35, outline=outline)


def _around(path: str, line: int) -> Span:
    return Span(path=path, first=line - _AROUND, last=line + _AROUND)


def _top_of(path: str, lines: int = _LONG_FILE) -> Span:
    return Span(path=path, first=1, last=lines)


def _likeliest(baseline: Baseline) -> list[Suspect]:
    ranked = enumerate(baseline.suspects)
    return [s for rank, s in ranked if s.explains or (rank < _TOP_SUSPECTS and s.score > _FAINT)]


def _suspected(baseline: Baseline) -> list[Span]:
    found = baseline.targets or baseline.findings
    places = [(frame.path, frame.line) for finding in found[:3] for frame in finding.frames[::-1]]
    places += [(finding.path, finding.line) for finding in found[:5]]
    suspects = ((each.path, each.line) for each in _likeliest(baseline))
    return [_around(*place) for place in (*places[:1], *suspects, *places[1:])]


def _named_by(goal: str, workbench: AgentWorkbench) -> list[Span]:
    """The definitions and the files that the goal names, and a test of each definition."""
    files, words = workbench.files(), identifiers_in(goal)
    modules = [path for path in files if path.endswith(".py")] if words else []
    texts = {path: read_file(workbench, path) or "" for path in modules}
    tests = [path for path in texts if is_test_module(path)]
    header = re.compile(rf"\b(?:def|class) (?:{'|'.join(words)})\b")
    found = sorted(
        (words.index(node.name), path, node.lineno, node.end_lineno or node.lineno)
        for path, text in texts.items()
        if header.search(text)
        for node in ast.walk(parse_or_empty(text))
        if isinstance(node, FunctionNode | ast.ClassDef) and node.name in words
    )
    spans: list[Span] = []
    for rank, path, first, last in found[:_MOST_NAMED]:
        spans.append(Span(path=path, first=first - 3, last=min(last, first + _LONG_DEFINITION)))
        if test := next((each for each in tests if f"{words[rank]}(" in texts[each]), None):
            spans.append(_around(test, texts[test].partition(f"{words[rank]}(")[0].count("\n") + 1))
    named: list[Span] = []
    for name, line in _FILE_NAME.findall(goal):
        paths = [path for path in files if f"/{path}".endswith(f"/{name.removeprefix('./')}")]
        narrowed = [each.path for each in spans if each.path in paths]
        for path in narrowed or sorted(paths, key=len)[:_MOST_NAMED]:
            named += [_around(path, int(line))] if line else []
            # Of a file in which the goal has named a part, the imports are enough.
            named.append(_top_of(path, _IMPORTS if narrowed else _LONG_FILE))
    return [*named, *spans]


def describe_finding(finding: Finding, limit: int = 3000) -> str:
    """Each part has its own share, so that no cut takes the place where it went wrong."""
    lines = [f"{finding.id} ({finding.source})", clip(finding.message, limit // 3)]
    frames = finding.frames[-8:]
    for frame in frames:
        lines.append(f"  at {frame.path}:{frame.line} in {frame.function}")
        if frame in (frames[0], *frames[-2:]):
            values = clip("\n".join(frame.values.split("\n")[:12]), limit // 6)
            lines += [f"      {value}" for value in values.split("\n") if value]
    if not frames and finding.path:
        lines.append(f"  at {finding.path}:{finding.line}")
    if finding.output:
        lines += ["  printed:", clip(finding.output, limit // 6)]
    return "\n".join(lines)


def _ranking(
    workbench: AgentWorkbench, suspects: Sequence[Suspect], shown: dict[str, str], room: int
) -> str:
    grouped = sum(bool(each.explains) for each in suspects) > 1
    rows: list[str] = []
    texts = {path: shown_lines(workbench, path) for path in {each.path for each in suspects}}
    for each in suspects:
        code = headline("".join(texts[each.path][each.line - 1 : each.line]), 90)
        code = "(git ignores this file)" if workbench.hides(each.path) else code
        is_shown = f"\n{each.line}\t" in "\n" + shown.get(each.path, "")
        row = f"{each.score:.2f} {each.path}:{each.line}" + ("" if is_shown else f": {code}")
        if each.line == 1 and each.tests and not each.path.endswith(".py"):
            row = f"{each.score:.2f} {each.path}"
        if grouped and each.explains:
            row += f"\n     the likeliest for {some(each.explains)}"
        if not rows or sum(map(len, rows)) + len(row) <= room:
            rows.append(row)
    return "\n".join(rows)


def _failures(findings: Sequence[Finding], suspects: Sequence[Suspect], room: int) -> str:
    """One of each cause in full; the others by name."""
    blamed = {test: (each.path, each.line) for each in suspects for test in each.explains}
    full: list[str] = []
    named: list[str] = []
    causes = set()
    for finding in findings:
        last = finding.frames[-1] if finding.frames else finding
        place = last.path, last.line
        cause = finding.code, blamed.get(finding.id, place) if last.path == finding.path else place
        text = describe_finding(finding, min(room, 3000))
        if (cause not in causes and sum(map(len, full)) + len(text) <= room * 0.8) or not full:
            causes.add(cause)
            full.append(text)
        elif sum(map(len, named)) < room * 0.2:
            named.append(f"Also: {finding.id}: {headline(finding.message)}")
    left = len(findings) - len(full) - len(named)
    rest = "\n".join([*named, *([f"… and {left} more."] if left else [])])
    return "\n\n".join(filter(None, (*full, rest)))


def _excerpts(workbench: AgentWorkbench, spans: Sequence[Span], room: int) -> dict[str, str]:
    texts = {path: shown_lines(workbench, path) for path in dict.fromkeys(s.path for s in spans)}
    chosen = {path: set[int]() for path in texts}
    for span in spans:
        lines = texts[span.path]
        start, end = (0, len(lines)) if len(lines) < _SHORT_FILE else (span.first - 1, span.last)
        new = set(range(max(start, 0), min(end, len(lines)))) - chosen[span.path]
        if (cost := sum(len(lines[index]) + 6 for index in new)) <= room:
            room -= cost
            chosen[span.path] |= new
    excerpts = {}
    for path, indices in chosen.items():
        starts = sorted(index for index in indices if index - 1 not in indices)
        ends = sorted(index + 1 for index in indices if index + 1 not in indices)
        if pieces := [numbered(texts[path], a, b) for a, b in zip(starts, ends, strict=True)]:
            if ends[-1] < len(texts[path]):
                pieces.append(f"The file has {len(texts[path])} lines.")
            excerpts[path] = "\n⋮\n".join(pieces)
    return excerpts


def _outline(
    workbench: AgentWorkbench, near: set[str], shown: dict[str, str], words: str, room: int
) -> str:
    """The files nearest to the work with their definitions, then bare names, then folders."""
    if not room:
        return ""
    terms = {word.lower() for word in re.findall(r"[A-Za-z]{4,}", words)}
    folders = {posixpath.dirname(path) for path in near}

    def distance(path: str) -> tuple[bool, ...]:
        named = any(term in path.lower() for term in terms)
        beside = posixpath.dirname(path) in folders
        return path not in near, not path.endswith(".py"), not named, not beside, "test" in path

    entries: dict[str, str] = {}
    unlisted: Counter[str] = Counter()
    budget = room
    for path in sorted(workbench.files(), key=distance):
        entry = path
        is_whole = path in shown and shown[path].startswith("1\t") and "⋮" not in shown[path]
        if path.endswith(".py") and not is_whole and room > budget * 0.4:
            entry = f"{path}: {_definitions(read_file(workbench, path) or '')}".rstrip(": ")
        if len(entry) < room - budget * 0.1 and not _ASSET.fullmatch(path):
            entries[path] = entry
            room -= len(entry) + 1
        else:
            unlisted[path.partition("/")[0] + "/" if "/" in path else "./"] += 1
    rest = [f"{name} … {count(n, 'more file')}" for name, n in unlisted.most_common(8)]
    return "\n".join([*(entries[path] for path in sorted(entries)), *rest])


def _definitions(source: str) -> str:
    names = []
    for node in parse_or_empty(source).body:
        if isinstance(node, FunctionNode):
            names.append(f"{node.name}()")
        elif isinstance(node, ast.ClassDef):
            names.append(node.name)
    return ", ".join(names[:25]) + (", …" if names[25:] else "")


def _documents(
    workbench: AgentWorkbench, settings: Settings, near: set[str], room: int
) -> list[tuple[str, str, str]]:
    # Standards may also stand beside the code that they govern.
    folders = sorted({folder for path in near for folder in folders_of(path)})
    local = [f"{folder}/{name}" for folder in folders for name in settings.standards]
    kinds = {
        "Coding standards": (*settings.standards, *local),
        "Architecture notes": settings.architecture,
        "API reference": settings.api_references,
    }
    found: dict[str, tuple[str, str]] = {}
    for kind, paths in kinds.items():
        for path in paths:
            if text := read_file(workbench, path):
                found.setdefault(workbench.redact(text), (kind, path))
    return [(kind, path, clip(text, room // len(found))) for text, (kind, path) in found.items()]


def render(name: str, **values: object) -> str:
    """A missing variable is an error, and values are never templates."""
    return _PROMPTS.get_template(f"{name}.md").render(**values).strip()
