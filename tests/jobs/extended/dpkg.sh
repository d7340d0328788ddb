#!/bin/sh
# A package with a set-user-id file and a script is built, installed, verified and purged.
set -eu
mkdir -p package/DEBIAN package/usr/bin
printf 'Package: sample\nVersion: 1\nArchitecture: all\nMaintainer: Tester\nDescription: sample\n' >package/DEBIAN/control
printf '#!/bin/sh\nuseradd --system sample\n' >package/DEBIAN/postinst
chmod 755 package/DEBIAN/postinst
install -m 4755 -o daemon /usr/bin/id package/usr/bin/sample
dpkg-deb --build package sample.deb
dpkg --install sample.deb
dpkg --verify sample
stat -c '%U %a' /usr/bin/sample
sample -un
id -un sample
dpkg --purge sample
