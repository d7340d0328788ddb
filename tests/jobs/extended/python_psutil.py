#!/usr/bin/python3
"""psutil can ask about the system, and finds a process with its files and sockets."""
import socket

import psutil

for name in ("boot_time", "cpu_count", "cpu_stats", "cpu_times", "disk_partitions", "getloadavg", "net_connections",
             "net_if_addrs", "net_io_counters", "sensors_temperatures", "swap_memory", "users", "virtual_memory"):
    print(name, type(getattr(psutil, name)()).__name__)
psutil.sensors_battery()
print(psutil.net_if_stats())
with socket.create_server(("127.0.0.1", 8000)), open("held", "w"):
    facts = psutil.Process().as_dict()
print(sorted(facts), [file.path for file in facts["open_files"]], [entry.laddr for entry in facts["connections"]])
