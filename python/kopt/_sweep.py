"""Compiling many variants, on any executor."""

import os
import queue
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from kopt._compile import Module, compile_quietly, read_source
from kopt._native import POLL_SECONDS
from kopt._pages import Pages
from kopt._report import CompileError, Report


class Job:
    """One variant: what `compile` takes, and a `tag` of your own to know it by.

    The source is read at once, so that a worker needs neither the file nor the host's MLIR.
    """

    def __init__(
        self, source: Any, arch: str | None = None, *, tag: Any = None, **options: Any
    ) -> None:
        self.data, self.name = read_source(source)
        self.tag = tag
        self.options = {"arch": arch, **options}


@dataclass(frozen=True)
class Outcome:
    """Either a module, or the error that the variant or its worker ended with."""

    job: Job
    module: Module | None = None
    error: BaseException | None = None

    @property
    def ok(self) -> bool:
        return self.module is not None

    @property
    def report(self) -> Report | None:
        if self.module is not None:
            return self.module.report
        return self.error.report if isinstance(self.error, CompileError) else None


def _run(
    data: bytes, name: str, options: dict[str, Any], stop: threading.Event | None
) -> Module | CompileError:
    try:
        return compile_quietly(data, name, options, stop)
    except CompileError as error:
        return error


def _outcome(job: Job, future: "Future[Module | CompileError]") -> Outcome:
    try:
        result = future.result()
    except Exception as error:
        return Outcome(job, error=error)
    return Outcome(job, module=result) if isinstance(result, Module) else Outcome(job, error=result)


def _count_finished(futures: Sequence["Future[Any]"]) -> Iterator[int]:
    """Waits in short steps, since a Ctrl-C that another thread receives does not wake this one."""
    finished: queue.SimpleQueue[object] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    done = 0
    while done < len(futures):
        with suppress(queue.Empty):
            finished.get(timeout=POLL_SECONDS)
            done += 1
            yield done


def _draw_bar(done: int, total: int) -> None:
    bar = "#" * (30 * done // total)
    print(
        f"\r[{bar:30}] {done}/{total} variants",
        end="\n" * (done == total),
        file=sys.stderr,
        flush=True,
    )


def compile_many(
    jobs: Iterable[Any],
    executor: Executor | None = None,
    *,
    progress: bool | Callable[[int, int], object] | None = None,
    **options: Any,
) -> list[Outcome]:
    """Compiles each Job, or source, and returns the outcomes in the same order.

    `options` apply where a job does not set its own. The default executor has a thread for each
    core. `progress` draws a bar, by default only on a terminal, or is called with the number done
    and the total. Findings are in each outcome's report, and raise no warning. `html` and `sarif`
    get one report of all the jobs.
    """
    work = [job if isinstance(job, Job) else Job(job) for job in jobs]
    pages = Pages(options, [job.name for job in work])
    draws = sys.stderr.isatty() if progress is None else progress
    show = progress if callable(progress) else _draw_bar if draws else None
    with nullcontext(executor) if executor else ThreadPoolExecutor(os.cpu_count()) as pool:
        # An event reaches only the threads of this process.
        stop = threading.Event() if isinstance(pool, ThreadPoolExecutor) else None
        futures = []
        try:
            for job in work:
                own = {key: value for key, value in job.options.items() if value is not None}
                futures.append(pool.submit(_run, job.data, job.name, pages.options | own, stop))
            for done in _count_finished(futures):
                if show:
                    show(done, len(work))
        except BaseException:
            for future in futures:
                future.cancel()
            if stop:
                stop.set()
            raise
    outcomes = [_outcome(job, future) for job, future in zip(work, futures, strict=True)]
    pages.write(*(outcome.report for outcome in outcomes if outcome.report))
    return outcomes
