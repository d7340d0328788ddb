#!/usr/bin/python3
"""An asyncio server on loopback, with many clients and one that is refused."""
import asyncio


async def echo(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async for line in reader:
        writer.write(line)
    writer.close()


async def talk(port: int) -> int:
    reader, writer = await asyncio.open_connection("localhost", port)
    total = 0
    for number in range(100):
        writer.write(b"%d\n" % number)
        total += int(await reader.readline())
    writer.close()
    await writer.wait_closed()
    return total


async def main() -> None:
    async with await asyncio.start_server(echo, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        print(sum(await asyncio.gather(*(talk(port) for _ in range(50)))))
    try:
        await asyncio.open_connection("127.0.0.1", port)
    except ConnectionRefusedError:
        print("refused")


asyncio.run(main())
