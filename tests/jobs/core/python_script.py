#!/usr/bin/python3
"""Everyday Python: files, archives, a database, hashing and time zones."""
import datetime
import hashlib
import json
import mmap
import shutil
import sqlite3
import zoneinfo
from pathlib import Path

records = [{"id": number, "square": number * number} for number in range(2000)]
Path("data/deep").mkdir(parents=True)
Path("data/deep/records.json").write_text(json.dumps(records))
Path("data/link").symlink_to("deep/records.json")
shutil.unpack_archive(shutil.make_archive("packed", "xztar", "data"), "unpacked")
print(sorted(str(path) for path in Path("unpacked").rglob("*")))

with open("unpacked/link", "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
    print(hashlib.sha256(mapped).hexdigest())

with sqlite3.connect("records.db") as database:
    database.execute("pragma journal_mode = wal")
    database.execute("create table squares (id, square)")
    database.executemany("insert into squares values (:id, :square)", records)
print(sqlite3.connect("records.db").execute("select count(*), sum(square) from squares").fetchone())
print(datetime.datetime.fromtimestamp(1e9, zoneinfo.ZoneInfo("Asia/Tokyo")))
