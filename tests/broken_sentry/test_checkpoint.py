"""What a broken Sentry sends to `checkpoint` becomes an image's own files or nothing."""
import select
import struct
from pathlib import Path

from broken_sentry.sentry import control, enumeration
from broken_sentry.site import Site
from containers import TIMEOUT, assert_one_line, started
from rig.runtime import Result, Runtime

FRAME = enumeration("sentry/snapshot/image.h", "image_frame_type")
BROKEN = "breaks the protocol"


def frame(kind: str, data: bytes = b"", size: int | None = None) -> bytes:
    return struct.pack("II", FRAME[kind], len(data) if size is None else size) + data


SOUND = frame("RECORDS", b"records") + frame("MEMORY_FILE") + frame("MEMORY", b"memory")

# The stream, the answer that follows it, and what the command must say.
LIES = [
    (SOUND, control("DONE"), BROKEN),
    (SOUND + frame("MEMORY", b"half", 8), control("DONE"), BROKEN),
    (frame("MEMORY", b"before any file") + frame("END"), control("DONE"), BROKEN),
    (SOUND + frame("MEMORY", size=0xffffffff), control("DONE"), BROKEN),
    (SOUND + frame("RECORDS") + frame("END"), control("DONE"), BROKEN),
    (SOUND + frame("MEMORY_FILE", b"../name") + frame("END"), control("DONE"), BROKEN),
    (SOUND + frame("MEMORY_FILE", frame("END")), control("DONE"), BROKEN),
    (SOUND + b"\xff" * 8, control("DONE"), BROKEN),
    (SOUND + frame("END"), control("REFUSED", 0, b"%n\x1b[2J\nforged"), "forged"),
    (SOUND + frame("FAILED"), control("EXITED", 1), "error"),
]


def test_a_stream_that_is_not_well_formed_leaves_no_image(glacis: Runtime, scratch: Path) -> None:
    site = Site(scratch, rootless=False)
    with site.launch() as sentry:
        for stream, answer, words in LIES:
            with started(*site.container.argv("checkpoint", "--image-path", scratch / "image")) as command:
                connection = sentry.accept_command()
                sentry.wait_for(connection, select.POLLIN)
                socket = sentry.receive(connection).fd
                assert socket and sentry.send(connection, answer) and sentry.send(socket, stream) == len(stream)
                sentry.call("close", socket)
                output, errors = command.communicate(timeout=TIMEOUT)
            assert_one_line(Result(command.returncode, output.decode(), errors.decode()), words)
            assert b"\x1b" not in errors and not (scratch / "image").exists()
