"""Streams and events for launches on the CPU, which have ended by the time they return."""

from typing import Any


class _Finished:
    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def query(self) -> bool:
        return True

    def synchronize(self, *_: Any) -> None:
        pass


class Stream(_Finished):
    cuda_stream = 0
    wait_stream = wait_event = _Finished.synchronize

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: Any) -> None:
        pass

    def record_event(self, event: "Event | None" = None) -> "Event":
        return event or Event()


class Event(_Finished):
    record = wait = _Finished.synchronize

    def elapsed_time(self, end: "Event") -> float:
        """Always one second, so that benchmarks repeat little and autotuning is deterministic."""
        return 1000.0
