"""Compiling many variants, or checking many launches, on any executor."""

import os
import queue
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from kopt._compile import Dimensions, Kernel, LaunchCheck, Module, compile_quietly, read_source
from kopt._native import POLL_SECONDS
from kopt._report import CompileError, Report
from kopt._report_files import ReportFiles


class Job:
    """One variant for `compile_many`: the arguments of `compile`, and a `tag` to identify it.

    The source is read at once, so that a worker needs neither the file nor the MLIR bindings.
    Raises `OSError` if the file cannot be read.
    """

    def __init__(
        self, source: Any, arch: str | None = None, *, tag: Any = None, **options: Any
    ) -> None:
        data, name = read_source(source)
        self.data = data
        """The bytes of the source."""
        self.name = name
        """The file name that findings use for the source."""
        self.tag = tag
        """Any value of your own. kopt does not use it."""
        self.options = {"arch": arch, **options}
        """The options for `compile`, including `arch`."""


@dataclass(frozen=True)
class Outcome:
    """The result of one job of `compile_many`: either a module or an error."""

    job: Job
    """The job."""
    module: Module | None = None
    """The module, if the job compiled."""
    error: BaseException | None = None
    """The `CompileError`, or whatever else the worker raised."""

    @property
    def ok(self) -> bool:
        """Whether the job compiled."""
        return self.module is not None

    @property
    def report(self) -> Report | None:
        """The report of the module or of the `CompileError`. None after any other error."""
        if self.module is not None:
            return self.module.report
        return self.error.report if isinstance(self.error, CompileError) else None


class LaunchJob:
    """One launch for `check_many`: a kernel, its launch, and a `tag` to identify it.

    The arguments after `kernel` are those of `Kernel.check`, so `stream` is ignored.
    Raises `TypeError` or `ValueError` at once if an argument does not fit.
    """

    def __init__(
        self,
        kernel: Kernel,
        grid: Dimensions,
        *args: Any,
        stream: Any = None,
        block: Dimensions | None = None,
        extra_smem: int = 0,
        dependent: bool = False,
        tag: Any = None,
        **options: Any,
    ) -> None:
        self.check = LaunchCheck(kernel, grid, args, block, extra_smem, dependent)
        """The callable that a worker runs. It takes a dictionary of options."""
        self.tag = tag
        """Any value of your own. kopt does not use it."""
        self.options = options
        """The options for the check."""


@dataclass(frozen=True)
class LaunchOutcome:
    """The result of one job of `check_many`: either a report or an error."""

    job: LaunchJob
    """The job."""
    report: Report | None = None
    """The report, which has any faults of the launch."""
    error: BaseException | None = None
    """What the worker raised, if the check did not finish."""

    @property
    def ok(self) -> bool:
        """Whether the check finished and found no error."""
        return self.report is not None and self.report.ok


Progress = bool | Callable[[int, int], object] | None
"""Whether to draw a progress bar, or a function that takes the jobs done and their total.

With None, the bar is drawn only if `sys.stderr` is a terminal.
"""


def _compile_or_error(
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
    """Yields the number of finished futures each time that it grows.

    It polls, since a Ctrl-C that another thread receives does not wake this thread.
    """
    finished: queue.SimpleQueue[object] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    done = 0
    while done < len(futures):
        with suppress(queue.Empty):
            finished.get(timeout=POLL_SECONDS)
            done += 1
            yield done


def _draw_bar(unit: str, done: int, total: int) -> None:
    bar = "#" * (30 * done // total)
    print(
        f"\r[{bar:30}] {done}/{total} {unit}",
        end="\n" * (done == total),
        file=sys.stderr,
        flush=True,
    )


def _finish_all(
    tasks: Sequence[Callable[[threading.Event | None], Any]],
    executor: Executor | None,
    progress: Progress,
    unit: str,
) -> list["Future[Any]"]:
    """Runs the tasks and waits for all of them. Each takes an event that asks it to stop."""
    draws = sys.stderr.isatty() if progress is None else progress
    show = progress if callable(progress) else partial(_draw_bar, unit) if draws else None
    with nullcontext(executor) if executor else ThreadPoolExecutor(os.cpu_count()) as pool:
        # An event reaches only the threads of this process.
        stop = threading.Event() if isinstance(pool, ThreadPoolExecutor) else None
        futures = []
        try:
            for task in tasks:
                futures.append(pool.submit(task, stop))
            for done in _count_finished(futures):
                if show:
                    show(done, len(tasks))
        except BaseException:
            for future in futures:
                future.cancel()
            if stop:
                stop.set()
            raise
    return futures


def _options_of(job: Job | LaunchJob, files: ReportFiles) -> dict[str, Any]:
    return files.options | {key: value for key, value in job.options.items() if value is not None}


def compile_many(
    jobs: Iterable[Any],
    executor: Executor | None = None,
    *,
    progress: Progress = None,
    **options: Any,
) -> list[Outcome]:
    """Compiles jobs in parallel, and returns an `Outcome` for each, in the same order.

    - Each of `jobs` is a `Job`, or a source as `compile` takes it.
    - `executor` is any `concurrent.futures.Executor`. The default has a thread for each core.
    - `progress` chooses how progress is shown; see `Progress`.
    - `options` are as for `compile`, and apply where a job does not set its own. `html` and `sarif`
      get one report of all the jobs.

    A job that fails raises nothing, and no `KoptWarning` is issued. The findings are in each
    outcome's report.
    """
    work = [job if isinstance(job, Job) else Job(job) for job in jobs]
    files = ReportFiles(options, [job.name for job in work])
    tasks = [
        partial(_compile_or_error, job.data, job.name, _options_of(job, files)) for job in work
    ]
    futures = _finish_all(tasks, executor, progress, "variants")
    outcomes = [_outcome(job, future) for job, future in zip(work, futures, strict=True)]
    files.write(*(outcome.report for outcome in outcomes if outcome.report))
    return outcomes


def check_many(
    jobs: Iterable[LaunchJob],
    executor: Executor | None = None,
    *,
    progress: Progress = None,
    **options: Any,
) -> list[LaunchOutcome]:
    """Checks launches in parallel, and returns a `LaunchOutcome` for each, in the same order.

    The other arguments are those of `compile_many`. A worker in another process gets a copy of each
    array whose values the check uses.
    """
    work, files = list(jobs), ReportFiles(options)
    tasks = [partial(job.check, _options_of(job, files)) for job in work]
    outcomes = []
    for job, future in zip(work, _finish_all(tasks, executor, progress, "launches"), strict=True):
        try:
            outcomes.append(LaunchOutcome(job, future.result()))
        except Exception as error:
            outcomes.append(LaunchOutcome(job, error=error))
    files.write(*(outcome.report for outcome in outcomes if outcome.report))
    return outcomes
