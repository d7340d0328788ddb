"""The working folder's overlay: what is listed as changed, what --keep saves, and what counts for --disk."""
import json
import os
import struct
from dataclasses import replace

import pytest

from do.caller import Caller, pick
from overlays import contents, fingerprint
from rig.runtime import Result

SHARED_GROUP = 54322


@pytest.fixture
def project(caller: Caller) -> Caller:
    for name in ("tree", "tree/inner", "other"):
        caller.make(name)
    for name in ("file", "tree/leaf", "tree/inner/leaf", "other/leaf"):
        caller.make(name, name)
    return caller


def changes(caller: Caller, script: str, *flags: str) -> dict[str, str]:
    outcome = caller.json(*flags, "--", "sh", "-ec", script)
    assert pick(outcome, "exit_code", "stderr", "files_changed_truncated") == (0, "", False)
    return {change["path"]: change["change"] for change in outcome["files_changed"]}


def test_only_differences_are_listed(project: Caller) -> None:
    script = "cat file; touch file tree; : <>tree/leaf; echo >gone; rm gone; mv tree t; mv t tree; chmod 600 file"
    assert changes(project, script) == {}
    assert changes(project, "chmod 700 file; rm -r other; rm tree/leaf; mkdir tree/leaf; echo >>tree/inner/leaf") == {
        "file": "modified", "other": "deleted", "tree/leaf": "modified", "tree/inner/leaf": "modified"}


def test_a_folder_that_is_moved_or_made_again_is_compared_name_by_name(project: Caller) -> None:
    before = fingerprint(project.folder)
    assert changes(project, "rm -r other; mv tree other; mkdir -m 700 tree", "--keep=../kept") == {
        "other/inner": "added", "other/inner/leaf": "added", "other/leaf": "modified",
        "tree/inner": "deleted", "tree/leaf": "deleted"}
    assert contents(project.base / "kept") == {
        "other": None, "other/inner": None, "other/inner/leaf": "tree/inner/leaf", "other/leaf": "tree/leaf"}
    assert fingerprint(project.folder) == before


@pytest.mark.parametrize("afterwards", ["true", 'mkdir -p "$PWD"'])
def test_moving_a_folder_above_hides_no_change(project: Caller, afterwards: str) -> None:
    assert changes(project, f"echo >new; mv {project.base} {project.base}.moved; {afterwards}", "--user=0") == {
        "new": "added"}


def test_no_kept_link_leads_out_through_one_that_was_there(caller: Caller) -> None:
    kept = caller.make("../kept")
    (kept / "out").symlink_to("/etc")
    script = "ln -s out/passwd direct; ln -s late/out/passwd early; ln -s . late; ln -s absent loose"
    result = caller.sh(script, f"--keep={kept}")
    assert (result.status, result.stderr.count("the link could lead outside")) == (0, 2)
    assert sorted(os.listdir(kept)) == ["late", "loose", "out"]


def test_a_write_through_a_mapping_is_a_change_and_a_volume_is_none(project: Caller) -> None:
    script = "echo >new/out/made; python3 -c 'import mmap, os; mmap.mmap(os.open(\"file\", os.O_RDWR), 0)[0] = 77'"
    volume = f"--volume={project.make('../volume')}:{project.folder}/new/out"
    assert changes(project, script, volume, "--keep=../kept") == {"file": "modified"}
    assert contents(project.base / "kept") == {"file": "Mile"} and not (project.folder / "new").exists()


def test_the_list_is_bounded(root: Caller) -> None:
    for script, count in [("seq 10001 | xargs touch", 10000), ("mkdir -p $(printf 'a/%.0s' $(seq 200))", 128)]:
        outcome = root.json("--", "sh", "-c", script)
        assert (len(outcome["files_changed"]), outcome["files_changed_truncated"]) == (count, True)


def test_keep_moves_aside_what_is_in_the_way(project: Caller) -> None:
    kept = project.make("../kept")
    project.make("../kept/file", "mine")
    project.make("../kept/file.~1~", "older")
    (kept / "tree").symlink_to(project.make("../elsewhere"))
    result = project.sh("printf new >file; printf new >tree/leaf", "--keep", kept)
    assert result.status == 0 and "file.~2~" in result.stderr
    assert contents(kept) == {"file": "new", "file.~1~": "older", "file.~2~": "mine", "tree": None, "tree/leaf": "new",
                              "tree.~1~": f"-> {project.base}/elsewhere"}
    assert os.listdir(project.base / "elsewhere") == []


def test_keep_in_place_saves_what_was_moved_as_it_was(project: Caller) -> None:
    """The large file lets the new names reach the host before the Sentry has read the moved folder there."""
    script = ("mkdir -p old/deep; mv other old/deep/other; mkdir other; printf new | tee other/leaf >other/more; "
              "yes | head -c 8M >old/deep/large")
    assert project.sh(script, "--keep=.").status == 0
    assert contents(project.folder / "old/deep/other") == {"leaf": "other/leaf"}
    assert contents(project.folder / "other") == {"leaf": "new", "leaf.~1~": "other/leaf", "more": "new"}


def test_keep_goes_on_when_the_stream_does_not_fit_in_one_file(caller: Caller) -> None:
    with caller.session() as name:
        script = "for name in a b c; do yes $name | head -c 600K >$name; done"
        result = caller.run("prlimit", "--fsize=1000000", "glacis", "exec", "--keep=../kept", name, "sh", "-c", script)
    assert result.status == 0 and "no room to take all files first" in result.stderr
    assert contents(caller.base / "kept") == {name: f"{name}\n" * (300 << 10) for name in "abc"}


def test_keep_saves_what_fits_on_a_disk_that_fills(root: Caller) -> None:
    small_disk = 'mkdir ../kept && mount -t tmpfs -o size=1m small ../kept && "$@"; ls -A ../kept'
    script = "echo >first; mkdir below; yes | head -c 2M >below/large"
    result = root.run("unshare", "--mount", "sh", "-c", small_disk, "sh", "glacis", "do", "--keep=../kept",
                      "sh", "-c", script)
    assert result.stdout == "below\nfirst\n" and "cannot keep 1 of the changed files" in result.stderr


def test_a_working_folder_in_a_volume_has_no_list_of_changes(caller: Caller) -> None:
    volume = f"--volume={caller.folder}:{caller.folder}"
    assert pick(caller.json(volume, "touch", "new"), "files_changed", "files_changed_truncated") == ([], True)
    result = caller.do(volume, "--keep=../kept", "true")
    assert result.status == 125 and "--keep has nothing to save" in result.stderr
    assert changes(caller, "true", f"{volume}:ro") == {}


def test_keep_saves_no_more_than_the_quota(caller: Caller) -> None:
    script = "truncate -s 1T holes; head -c 600K /dev/zero >one; ln one two; echo >small"
    result = caller.sh(script, "--disk=1m", "--keep=../kept")
    assert result.status == 125 and "cannot keep 2 of the changed files" in result.stderr
    assert sorted(os.listdir(caller.base / "kept")) == ["one", "small"]


FILL = """
import errno, itertools, mmap, os
def count(make):
    for number in itertools.count():
        try:
            make(str(number))
        except OSError as error:
            assert error.errno == errno.ENOSPC
            return number
def hold(fd, size):
    os.ftruncate(fd, size)
    held.append(mmap.mmap(fd, 0))
held = []
"""


@pytest.mark.parametrize("step, most", [
    ("os.mkdir(name)", 1638),
    ("os.link('file', name)", 8192),
    ("os.setxattr('file', f'user.{name}', bytes(60000))", 17),
    ("os.write(os.memfd_create(name), bytes(4096))", 228),
    ("hold(os.open(f'/dev/shm/{name}', os.O_RDWR | os.O_CREAT), 300000)", 3),
    ("hold(os.memfd_create(name), 300000)", 3),
], ids=["folders", "links", "xattrs", "memfds", "mapped holes", "mapped memfds"])
def test_it_counts_for_the_quota(caller: Caller, step: str, most: int) -> None:
    caller.make("file", "")
    result = caller.do("--disk=1m", "--", "python3", "-c", f"{FILL}print(count(lambda name: {step}))")
    assert result.status == 0 and most * 0.9 < int(result.stdout) <= most


READ_SPARSE = """
import ctypes, mmap, os, sys
fd = os.open(sys.argv[1], os.O_RDWR | os.O_CREAT)
os.pwrite(fd, b"head", 0), os.pwrite(fd, b"tail", 6 << 30)
view = mmap.mmap(fd, 0, access=mmap.ACCESS_READ)
print(view[:5], view[-5:], flush=True)
libc = ctypes.CDLL(None, use_errno=True)
start = next(line for line in open("/proc/self/maps") if "sparse" in line).split("-")[0]
print(libc.mprotect(ctypes.c_long(int(start, 16)), 4096, 3), os.strerror(ctypes.get_errno()), flush=True)
view.find(b"absent")
"""


@pytest.mark.parametrize("path", ["sparse", "/tmp/sparse"])
def test_a_sparse_file_beyond_the_limits_can_be_mapped_for_reading(root: Caller, path: str) -> None:
    """Whoever reads all of its holes is killed, and leaves the file as it was."""
    root.make("read.py", READ_SPARSE)
    script = f"python3 read.py {path}; echo $?; head -c4 {path}; tail -c4 {path}; stat -c %b {path}"
    assert root.sh(script, "--disk=10m", "--memory=64m").stdout == (
        "b'head\\x00' b'\\x00tail'\n-1 Permission denied\n137\nheadtail16\n")


def test_a_folder_that_a_group_lets_the_caller_write_is_writable(user: Caller) -> None:
    user.make("file", "old\n")
    for path, mode in [(user.folder, 0o2770), (user.folder / "file", 0o660)]:
        os.chown(path, 0, SHARED_GROUP)
        path.chmod(mode)
    member = replace(user, become=(*user.become[:-1], f"--groups={SHARED_GROUP}"))
    assert changes(member, "cat file >new; echo >>file") == {"new": "added", "file": "modified"}


def test_a_clone_lists_and_keeps_the_changes_from_before_its_image(project: Caller) -> None:
    image = project.base / "image"
    script = "rm -r other; mv tree moved; echo more >>file; exec 3<moved/leaf; rm moved/leaf; read line; cat <&3 >late"
    assert project.do("--save", image, "--", "sh", "-ec", script).status == 0
    outcome = json.loads(project.do("--from", image, "--json", "--keep=../kept", stdin="\n").stdout)
    assert {change["path"]: change["change"] for change in outcome["files_changed"]} == changes(
        project, script.replace("read line", ":"))
    assert contents(project.base / "kept") == {
        "file": "filemore\n", "late": "tree/leaf", "moved": None, "moved/inner": None,
        "moved/inner/leaf": "tree/inner/leaf"}


def test_a_store_after_mprotect_is_a_change(project: Caller) -> None:
    code = ("import ctypes as c, os; libc = c.CDLL(None); libc.mmap.restype = c.c_void_p; "
            "page = c.c_void_p(libc.mmap(None, 4096, 1, 1, os.open('file', os.O_RDWR), 0)); "
            "libc.mprotect(page, 4096, 3); c.memset(page, 0, 1); libc.munmap(page, 4096)")
    assert changes(project, f'python3 -c "{code}"') == {"file": "modified"}


@pytest.mark.parametrize("change", ["echo new >&3", "python3 -c 'import os; os.ftruncate(3, 1)'"])
def test_of_two_names_the_one_that_was_written_to_is_listed(project: Caller, change: str) -> None:
    os.link(project.folder / "file", project.folder / "alias")
    assert changes(project, f"exec 3<>file; test -e alias; {change}")["file"] == "modified"


@pytest.mark.parametrize("folder", [".", "/tmp"])
def test_a_listing_shows_names_that_are_replaced_meanwhile(root: Caller, folder: str) -> None:
    code = """
import os
names = [f"{i:0100}" for i in range(1000)]
for name in names:
    open(name, "w").close()
listing = os.scandir()
seen = [next(listing).name]
for name in names:
    open("draft", "w").close()
    os.replace("draft", name)
print(sorted(seen + [entry.name for entry in listing]) == names)
"""
    assert root.do("--workdir", folder, "python3", "-c", code).stdout == "True\n"


@pytest.mark.parametrize("change", ["echo >>file", ": >file", "chown 0 file"])
def test_a_change_takes_the_capabilities_of_the_hosts_file(root: Caller, change: str) -> None:
    os.setxattr(root.make("file", "text"), "security.capability", struct.pack("5I", 0x2000000, 1, 0, 0, 0))
    show = "python3 -c 'import os; print(os.listxattr(\"file\"))'"
    assert root.sh(f"{show}; {change}; {show}").stdout == "['security.capability']\n[]\n"


SWAP = "mv file file.old; printf new >file; mv tree tree.old; mkdir tree; printf new >tree/leaf"


@pytest.mark.parametrize("copies", [["."], ["file", "tree", "file.old", "tree.old"]])
def test_a_copy_into_the_working_folder_loses_nothing_that_was_moved(project: Caller, copies: list[str]) -> None:
    with project.session() as name:
        assert project.glacis("exec", name, "sh", "-ec", SWAP + "; touch other/leaf").status == 0
        for source in copies:
            assert project.glacis("cp", f"{name}:{source}", ".") == Result(0, "", "")
        seen = project.glacis("exec", name, "cat", "file", "file.old", "tree.old/leaf", "other/leaf")
    assert seen == Result(0, "newfiletree/leafother/leaf", "")
    saved = contents(project.folder)
    assert [saved[path] for path in ("file", "file.old", "tree/leaf", "tree.old/leaf")] == [
        "new", "file", "new", "tree/leaf"]


def test_a_session_still_reads_what_it_has_kept_in_place(project: Caller) -> None:
    (project.folder / "link").symlink_to("before")
    script = SWAP + "; chmod +x other/leaf; mv link link.old; ln -s after link"
    with project.session() as name:
        assert project.glacis("exec", "--keep=.", name, "sh", "-ec", script).status == 0
        seen = project.glacis("exec", name, "sh", "-c", "cat other/leaf file.old tree.old/leaf; readlink link.old")
    assert seen == Result(0, "other/leaffiletree/leafbefore\n", "")


def test_a_moved_link_keeps_its_target_when_the_host_reuses_its_number(project: Caller) -> None:
    (project.folder / "tree/link").symlink_to("before")
    with project.session() as name:
        assert project.glacis("exec", name, "sh", "-ec", "mv tree/link moved; echo >tree/link").status == 0
        assert project.glacis("cp", f"{name}:tree", ".").status == 0
        for number in range(20):
            (project.folder / f"tree/other{number}").symlink_to("unrelated")
        look = ("sh", "-c", "readlink tree/other* | uniq; readlink moved")
        assert project.glacis("exec", name, *look).stdout == "unrelated\nbefore\n"
        assert project.glacis("checkpoint", "--image-path=../image", name).status == 0
    assert project.glacis("do", "--from=../image", "--", *look).stdout == "unrelated\nbefore\n"


def test_only_a_copy_that_would_replace_a_moved_file_needs_room_for_it(caller: Caller) -> None:
    large = caller.make("large", "x" * (2 << 20))
    caller.make("large-too", "old")
    with caller.session("--disk=1m") as name:
        assert caller.glacis("exec", name, "sh", "-c", "mv large moved; echo | tee large >large-too").status == 0
        assert caller.glacis("cp", f"{name}:large-too", ".").status == 0
        assert caller.glacis("cp", f"{name}:.", "../elsewhere").status == 0
        result = caller.glacis("cp", f"{name}:large", ".")
    assert result.status == 1 and "still reads from the destination: moved: no space" in result.stderr
    assert large.stat().st_size == 2 << 20
