"""The time and memory that one input may take."""

import resource
import signal
from contextlib import contextmanager

import psutil

CPU_SECONDS, MEMORY_BYTES = 5, 256 * 2**20


class OutOfTime(BaseException):
    """No `except Exception` in the product can hide it."""


def _out_of_time(*_):
    raise OutOfTime


@contextmanager
def capped(cpu_seconds=CPU_SECONDS, memory_bytes=MEMORY_BYTES):
    """It counts CPU time, which a busy machine does not add to, and memory beyond today's."""
    limits = resource.getrlimit(resource.RLIMIT_DATA)
    most = psutil.Process().memory_info().data + memory_bytes
    handler = signal.signal(signal.SIGPROF, _out_of_time)
    resource.setrlimit(resource.RLIMIT_DATA, (most, limits[1]))
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    try:
        yield
    except OutOfTime as late:
        raise AssertionError(f"It took over {cpu_seconds} s of CPU.") from late
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_DATA, limits)
        signal.signal(signal.SIGPROF, handler)
