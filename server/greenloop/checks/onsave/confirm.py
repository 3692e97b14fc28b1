"""Holds a quick verdict against a fresh process, and turns off a shortcut that misled it."""

from dataclasses import replace

from greenloop.checks.driver import drive, fresh
from greenloop.checks.launch import Launch
from greenloop.checks.messages import Job
from greenloop.checks.onsave.ledger import Ledger
from greenloop.checks.onsave.pool import Pool
from greenloop.checks.onsave.round import Round
from greenloop.checks.suite import file_of
from greenloop.core.words import some


async def confirm(
    quick: Round, ledger: Ledger, launch: Launch, pool: Pool | None, markers: str, edited: set[str]
) -> str:
    """Corrects the ledger, and returns the disagreement in words, if there was one."""
    failed = [test for test, status in quick.ran.items() if status == "failed"]
    hung = {test for test, finding in ledger.failures.items() if finding.kind == "timeout"}
    # A failure is asked again among its neighbours, since it may only have missed them.
    neighbours = [t for path in set(map(file_of, failed)) for t in ledger.by_file.get(path, ())]
    tests = [test for test in (*quick.ran, *neighbours) if test not in hung]
    if not tests:
        return ""
    launch = replace(launch, low_priority=pool is not None)
    job = Job(markers=markers)
    truth = await drive(fresh(launch), job.only(tests), launch)
    wrong = [
        test
        for test in truth.results
        if test in ledger.tests
        and (truth.status(test) == "failed") != (ledger.tests[test].status == "failed")
    ]
    if not wrong:
        return ""

    same_order = job.only([t for t in quick.ran if t not in hung])
    same_order = same_order.model_copy(update={"first": len(quick.ran) if pool else 0})
    replay = await drive(fresh(launch), same_order, launch)
    for test in wrong:
        stale = truth.results[test].model_copy(update={"touched": None})
        ledger.note(stale, truth.failures.get(test))  # unrecorded, so it runs again next time
    if all(replay.status(test) == quick.ran.get(test, "missing") for test in wrong):
        ledger.ordered_files.update(map(file_of, wrong))
        remedy = "It depends on other tests, so its file now runs whole and in order."
    elif pool and "swap" in quick.shortcuts:
        pool.unswappable |= edited
        remedy = f"Edits to {some(sorted(edited))} now import the project afresh."
    elif pool and pool.preload:
        pool.preload = False
        pool.drop_standby()
        remedy = "Libraries are no longer imported ahead of the project."
    else:
        remedy = "It may be flaky."
    return f"A fresh run disagreed with the quick one about {some(wrong)}. {remedy}"
