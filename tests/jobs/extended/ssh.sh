#!/bin/sh
# sshd lets a user in and gives it a terminal, and rsync brings it a tree with access control lists.
set -eu
useradd -m -p '*' guest
ssh-keygen -q -t ed25519 -N '' -f key
install -D key.pub ~guest/.ssh/authorized_keys
mkdir -p /run/sshd tree
/usr/sbin/sshd -o ListenAddress=127.0.0.1
ssh="ssh -i key -o StrictHostKeyChecking=no -o LogLevel=ERROR -o ConnectionAttempts=20"
$ssh -tt guest@127.0.0.1 'id; tty' </dev/null
setfacl -d -m user:nobody:r,other::- tree
echo shared >tree/file
setfacl -m user:guest:r tree/file
su guest -c 'cat tree/file'
rsync -aA -e "$ssh" tree guest@127.0.0.1:
$ssh guest@127.0.0.1 getfacl -R tree
