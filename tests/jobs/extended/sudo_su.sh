#!/bin/sh
# A new user is entered by su, is refused what root owns, and becomes root again by sudo.
set -eu
useradd --create-home alice
echo 'alice ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/alice
su - alice -c 'id; touch own; stat -c "%U %a" own; cat /etc/shadow; sudo id; sudo -u nobody id'
su nobody -s /bin/sh -c 'sudo -n true' || echo "refused: $?"
