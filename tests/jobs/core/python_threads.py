#!/usr/bin/python3
"""Threads that contend for a lock, pass work through a queue and are interrupted by a signal."""
import queue
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

lock = threading.Lock()
finished: queue.Queue[int] = queue.Queue(maxsize=4)
total = 0


def add(amount: int) -> None:
    global total
    for _ in range(2000):
        with lock:
            total += amount
    finished.put(amount)


with ThreadPoolExecutor(16) as pool:
    for number in range(64):
        pool.submit(add, number)
    print(sum(finished.get() for _ in range(64)))
print(total)

signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    threading.Event().wait()
except KeyboardInterrupt:
    print("interrupted")
