#!/usr/bin/python3
"""Pools under each start method, shared memory and a manager."""
import multiprocessing
from multiprocessing.shared_memory import SharedMemory


def fill(name: str) -> None:
    block = SharedMemory(name)
    block.buf[:6] = b"shared"
    block.close()


def main() -> None:
    for method in ("fork", "spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(3) as pool:
            print(method, sum(pool.map(int.bit_count, range(1000), chunksize=10)))

    block = SharedMemory(create=True, size=4096)
    writer = multiprocessing.Process(target=fill, args=(block.name,))
    writer.start()
    writer.join()
    print(writer.exitcode, bytes(block.buf[:6]))
    block.close()
    block.unlink()

    with multiprocessing.Manager() as manager, multiprocessing.Pool(2) as pool:
        seen = manager.list(["first"])
        pool.map(seen.append, "abc")
        print(sorted(seen))


if __name__ == "__main__":
    main()
