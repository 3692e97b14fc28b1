"""The workbench that executors are handed: the files after the finished tasks, and the tests."""

import posixpath
from collections.abc import Sequence

from greenloop.core.behaviour import Ranking
from greenloop.core.edits import Edit, Patch, latest
from greenloop.core.findings import Finding
from greenloop.proof.behaviour.ranking import rank_fixes
from greenloop.proof.comparison import not_passing
from greenloop.proof.permissions import refusals
from greenloop.proof.pipeline import Pipeline, Prover
from greenloop.proof.safe_fixes import safe_fixes
from greenloop.proof.trial import PatchTrial
from greenloop.runner.ids import Tests
from greenloop.runner.results import Strategy
from greenloop.workspace.secrets import HiddenFiles, refuse_secrets
from greenloop.workspace.snapshot import Snapshot


def stack(base: Snapshot, done: Patch, edits: Sequence[Edit]) -> tuple[Patch, str]:
    """The patch with these edits on top, and the diff of the edits alone."""
    own = base.with_edits(done.edits).patch(edits)
    refuse_secrets(*own.paths)
    return base.patch([*done.edits, *own.edits]), own.diff


def hidden_files(prover: Prover) -> HiddenFiles:
    """Only the user's own words name a file. A plan is a model's."""
    checks, request, settings = prover.checks, prover.before.request, prover.checks.settings
    words = [request.goal, request.guidance, *(run.goal for run in request.earlier)]
    words += [exchange.answer for run in request.earlier for exchange in run.exchanges]
    paths = [target.partition(":")[0] for target in request.targets]
    paths += [each.path for each in request.diagnostics]
    paths += [*settings.standards, *settings.architecture, *settings.api_references]
    paths += [p for p in checks.base.entries if posixpath.basename(p) in settings.standards]
    return HiddenFiles(checks.setup.tree, checks.base, "\n".join(words), paths)


class SandboxWorkbench:
    def __init__(self, prover: Prover, done: Patch, draft: tuple[Edit, ...] = ()) -> None:
        self.done, self.draft, self._prover, self._checks = done, draft, prover, prover.checks
        self._snapshot = self._checks.base.with_edits(done.edits)
        self._hidden = hidden_files(prover)
        self._redact = self._checks.runner.environment.launch.redact.showing(self._hidden.is_public)

    def with_draft(self) -> "SandboxWorkbench":
        return SandboxWorkbench(self._prover, self._patch(self.draft))

    def diff(self, edits: Sequence[Edit]) -> str:
        return self._snapshot.patch(edits).diff

    def trial(self, edits: Sequence[Edit]) -> PatchTrial:
        return PatchTrial(self._pipeline(edits), self._hidden)

    def is_executable(self, path: str) -> bool:
        return self._snapshot.is_executable(path)

    def hides(self, path: str) -> bool:
        return path in self._hidden

    def files(self) -> list[str]:
        return [path for path in self._snapshot.files() if path not in self._hidden]

    def sources(self) -> list[str]:
        is_source = self._prover.before.roles.is_source
        return [path for path in self.files() if path.endswith(".py") and is_source(path)]

    def resolve(self, path: str) -> str:
        real = self._snapshot.resolve(path)
        refuse_secrets(path)
        self._hidden.refuse(real)
        return real

    def read(self, path: str) -> bytes | None:
        real = self._snapshot.resolve(path)
        refuse_secrets(path, real)
        return self._snapshot.read(real)

    def redact(self, text: str) -> str:
        return self._redact(self._hidden.unquoted(text))

    def as_shown(self, finding: Finding) -> Finding:
        frames = tuple(
            frame.model_copy(update={"values": ""}) if self.hides(frame.path) else frame
            for frame in finding.frames
        )
        texts = {"message": self.redact(finding.message), "output": self.redact(finding.output)}
        return finding.model_copy(update={**texts, "frames": frames})

    def _patch(self, edits: Sequence[Edit]) -> Patch:
        return stack(self._checks.base, self.done, edits)[0]

    def _patched(self, edits: Sequence[Edit]) -> Snapshot:
        return self._checks.base.with_edits(self._patch(edits).edits)

    def _pipeline(self, edits: Sequence[Edit]) -> Pipeline:
        return self._prover.pipeline(self._patch(edits))

    def objections(self, edits: Sequence[Edit]) -> list[Finding]:
        pipeline = self._pipeline(edits)
        return refusals(pipeline, pipeline.inspect().objections)

    async def run_tests(self, tests: Tests, edits: Sequence[Edit] = ()) -> list[Finding]:
        run = await self._checks.run_tests(self._patched(edits), tests, strategy=Strategy.WARM)
        return not_passing(run, tests)

    async def regressions(self, edits: Sequence[Edit]) -> list[Finding]:
        return (await self._pipeline(edits).compare()).regressions

    async def fixed_tests(self, tests: Tests, edits: Sequence[Edit]) -> frozenset[str]:
        comparison = await self._pipeline(edits).compare()
        passed = frozenset(comparison.after.passed)
        return frozenset(t for t in tests if t in passed or not comparison.not_passing([t]))

    async def rank(
        self, common: Sequence[Edit], fixes: Sequence[Sequence[Edit]], tests: Tests
    ) -> Ranking:
        broken, versions = self._patched(common), [*map(self._patched, fixes)]
        is_source = self._prover.before.roles.is_source
        return await rank_fixes(self._checks.setup, broken, versions, tests, is_source)

    async def safe_fixes(self, wanted: Sequence[Finding], edits: Sequence[Edit]) -> list[Edit]:
        fixes = await safe_fixes(self._checks, self._patched(edits), wanted)
        return list(latest([*edits, *fixes]))
