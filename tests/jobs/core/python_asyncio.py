#!/usr/bin/python3
"""An event loop with a Unix socket server, a child, a thread, a timeout and a signal."""
import asyncio
import os
import signal


async def shout(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    writer.write((await reader.read()).upper())
    writer.close()


async def ask(number: int) -> int:
    reader, writer = await asyncio.open_unix_connection("/tmp/server")
    writer.write(b"a" * number * 10_000)
    writer.write_eof()
    answer = await reader.read()
    writer.close()
    return answer.count(b"A")


async def main() -> None:
    async with await asyncio.start_unix_server(shout, "/tmp/server"):
        print(sum(await asyncio.gather(*map(ask, range(40)))))

    child = await asyncio.create_subprocess_exec("tac", stdin=asyncio.subprocess.PIPE, stdout=asyncio.subprocess.PIPE)
    print(await child.communicate(b"1\n2\n"), child.returncode)
    print(await asyncio.to_thread(os.getcwd))

    signalled = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, signalled.set)
    try:
        await asyncio.wait_for(signalled.wait(), 0.02)
    except TimeoutError:
        os.kill(os.getpid(), signal.SIGUSR1)
        print(await signalled.wait())


asyncio.run(main())
