#!/bin/sh
# A repository is filled, branched, merged, packed, cloned and checked. Fixed dates make the hashes repeat.
set -eu
export GIT_AUTHOR_DATE='2020-01-01T00:00Z' GIT_COMMITTER_DATE='2020-01-01T00:00Z'
git config --global user.name Tester
git config --global user.email tester@example.org
git init -q -b main origin
cd origin
cp -r /usr/lib/python3.11/email /usr/lib/python3.11/json .
ln -s json/tool.py link
git add .
git commit -qm 'Add sources'
git switch -qc side
git mv json renamed
git commit -qm 'Rename a folder'
git switch -q main
chmod +x email/parser.py
git commit -qam 'Change a mode'
git merge -q --no-edit side
git gc -q
git clone -q --no-local . ../clone
cd ../clone
git fsck
git status --short
git log --topo-order --format='%H %s'
