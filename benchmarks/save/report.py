"""The results as Markdown tables, and as a plot."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from save.peers import CAP
from save.slips import KINDS


def _times(rows: list[dict], column: str) -> list[float]:
    """What was cut off counts as the cap."""
    return sorted(row[column] or CAP for row in rows)


def _cell(times: list[float]) -> str:
    high = statistics.quantiles(times, n=10, method="inclusive")[-1] if times[1:] else times[0]
    return " / ".join(
        f"≥{CAP:g}" if t >= CAP else f"{t:.2f}" for t in (statistics.median(times), high)
    )


def _ratio(rows: list[dict], column: str) -> str:
    theirs, mine = (statistics.median(_times(rows, each)) for each in ("testmon", column))
    return f"{theirs / mine:.1f}×"


def _against_release(rows: list[dict]) -> str:
    """Our time over the release's, save by save. Below 1 is quicker."""
    return f"{statistics.geometric_mean(row['greenloop'] / row['release'] for row in rows):.2f}×"


def _groups(rows: list[dict], kinds: tuple[str, ...]) -> Iterator[tuple[str, str, list[dict]]]:
    for kind in kinds:
        for project in dict.fromkeys(row["project"] for row in rows):
            if group := [row for row in rows if (row["project"], row["kind"]) == (project, kind)]:
                yield kind, project, group


def _table(*header: str) -> Iterator[str]:
    yield f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}"


def _everyday(rows: list[dict], column: str) -> Iterator[str]:
    header = (
        "Edits",
        "Against testmon, median",
        "The worst",
        "Slower than it",
        "Tests run, median",
    )
    yield from _table(column.title(), *header)
    groups = {
        name: [row for row in rows if row[column] == name] for name in (r[column] for r in rows)
    }
    for name, group in {**groups, "all": rows}.items():
        ratios = [row["testmon"] / row["greenloop"] for row in group]
        cells = [
            f"{statistics.median(ratios):.1f}×",
            f"{min(ratios):.1f}×",
            sum(r < 1 for r in ratios),
        ]
        share = statistics.median(row["share"] for row in group)
        yield f"| {name} | {len(group)} | {' | '.join(map(str, cells))} | {share:.1%} |"


def _agent(rows: list[dict]) -> Iterator[str]:
    """Each cell of a row holds seconds and bytes. A ratio is the median of those of each slip."""
    columns = ("pytest -x", "testmon -x", "exitfirst", "testmon", "check")
    pairs = (("pytest -x", "exitfirst"), ("testmon -x", "exitfirst"), ("testmon", "check"))
    pairs += (("pytest -x", "check"),)
    yield from _table("Project", "Slips", *columns, *(f"{a} / {b}" for a, b in pairs))
    names = dict.fromkeys(row["project"] for row in rows)
    groups = {name: [row for row in rows if row["project"] == name] for name in names}
    for name, group in {**groups, "all": rows}.items():
        cells = [f"{statistics.median(row[c][0] for row in group):.2f}" for c in columns]
        for theirs, mine in pairs:
            cells.append(f"{statistics.median(r[theirs][0] / r[mine][0] for r in group):.1f}×")
        yield f"| {name} | {len(group)} | {' | '.join(cells)} |"
    yield from _table("Answer", "Bytes, median", "The most")
    for column in columns:
        sizes = [row[column][1] for row in rows if row[column][1] is not None]
        yield f"| {column} | {statistics.median(sizes):,.0f} | {max(sizes):,} |"


def tables(results: dict) -> Iterator[str]:
    if rows := results.get("agent"):
        yield from _agent(rows)
    if rows := results.get("everyday"):
        yield from _everyday(rows, "kind")
        yield from _everyday(rows, "project")
    if rows := results.get("latency"):
        columns = ("pytest", "testmon", "greenloop", "no fork", "hurried")
        yield from _table(
            "Edit",
            "Project",
            "Slips",
            "`pytest -x`",
            "testmon",
            "greenloop",
            "No fork",
            "No fork, 3 s apart",
            "Against testmon",
            "No fork, against testmon",
            "3 s apart, against testmon",
        )
        for kind, project, group in _groups(rows, KINDS):
            cells = [_cell(_times(group, column)) for column in columns]
            cells += [_ratio(group, column) for column in columns[2:]]
            yield f"| {kind} | {project} | {len(group)} | {' | '.join(cells)} |"
        yield from _table("Project", "Slips", "pytest-hot-reloading", "greenloop, same slips")
        for _, project, group in _groups([row for row in rows if "hot" in row], KINDS):
            cells = [_cell(_times(group, column)) for column in ("hot", "greenloop")]
            yield f"| {project} | {len(group)} | {' | '.join(cells)} |"
    if rows := results.get("release"):
        yield from _table("Edit", "Project", "Saves", "The release", "greenloop", "Ratio")
        for kind, project, group in _groups(rows, (*KINDS, "harmless")):
            cells = [f"{statistics.median(_times(group, c)):.3f}" for c in ("release", "greenloop")]
            cells.append(_against_release(group))
            yield f"| {kind} | {project} | {len(group)} | {' | '.join(cells)} |"
        yield f"| all | | {len(rows)} | | | {_against_release(rows)} |"
    if rows := results.get("first"):
        yield from _table("Project", "Python", "pytest", "testmon's first run", "greenloop's")
        for row in rows:
            cells = [
                f"{row[c]:.1f} s ({row[c] / row['pytest']:.2f}×)" for c in ("testmon", "greenloop")
            ]
            yield (
                f"| {row['project']} | {row['python']} | {row['pytest']:.1f} s | "
                f"{' | '.join(cells)} |"
            )
        yield from _table("Project", "Python", "`pytest --version`", "A check with no change")
        for row in rows:
            cells = [f"{row[column]:.2f} s" for column in ("--version", "no change")]
            yield f"| {row['project']} | {row['python']} | {' | '.join(cells)} |"
    if rows := results.get("faults"):
        yield from _table("Project", "Edits", "With failing tests", "Missed", "Invented")
        for project in dict.fromkeys(row["project"] for row in rows):
            group = [row for row in rows if row["project"] == project]
            counts = [
                sum(bool(row[key]) for row in group) for key in ("failing", "missed", "invented")
            ]
            yield f"| {project} | {len(group)} | {' | '.join(map(str, counts))} |"
    if rows := results.get("scale"):
        yield from _table("Files", "Tests", "Save → verdict", "Ratio")
        for row in rows:
            ratio = row["seconds"] / rows[0]["seconds"]
            yield f"| {row['files']:,} | {row['tests']:,} | {row['seconds']:.3f} s | {ratio:.2f}× |"
    if rows := results.get("memory"):
        yield from _table(
            "Project",
            "One pytest",
            "Server",
            "Its processes",
            "Ratio",
            "Idle CPU",
        )
        for row in rows:
            cells = [
                " → ".join(f"{row[at][key]:.1f}" for at in ("early", "halfway", "late")) + " MB"
                for key in ("server", "others")
            ]
            ratio = row["late"]["others"] / row["pytest"]
            yield (
                f"| {row['project']} | {row['pytest']:.0f} MB | {' | '.join(cells)} | "
                f"{ratio:.1f}× | {row['idle_cpu']:.2%} |"
            )


def plot(rows: list[dict], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.4), layout="constrained")
    projects = list(dict.fromkeys(row["project"] for row in rows))
    peers = {
        "pytest": ("pytest -x", "#999999"),
        "testmon": ("testmon", "#d55e00"),
        "greenloop": ("greenloop", "#009e73"),
    }
    kinds = [kind for kind in KINDS if any(row["kind"] == kind for row in rows)]
    panels = figure.subplots(1, len(kinds), sharex=True, sharey=True, squeeze=False)[0]
    for axes, kind in zip(panels, kinds, strict=True):
        for offset, (column, (label, colour)) in enumerate(peers.items()):
            chosen = [row for row in rows if row["kind"] == kind]
            places = [projects.index(row["project"]) + (offset - 1) * 0.22 for row in chosen]
            axes.scatter(
                [row[column] or CAP for row in chosen], places, s=14, color=colour, label=label
            )
        axes.set(
            title=f"Edit: {kind}",
            xscale="log",
            xlabel="Seconds to the first failure",
            ylim=(len(projects) - 0.5, -0.5),
        )
        axes.set_yticks(range(len(projects)), projects)
        axes.grid(axis="x", alpha=0.3)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    figure.savefig(path, dpi=110)
