#!/bin/sh
# ip and ss see the loopback device and a listening socket.
set -eu
ip -brief address show lo
ip route
python3 -c '
import socket, subprocess
with socket.create_server(("127.0.0.1", 8000), backlog=5):
    subprocess.run(["ss", "--listening", "--tcp", "--numeric", "--no-header"], check=True)'
