#!/bin/sh
# npm packs a package, installs it with its script, and runs its command.
set -eu
export npm_config_offline=true npm_config_audit=false npm_config_update_notifier=false npm_config_loglevel=silent
mkdir library application
cd library
echo '{"name": "hello", "version": "1.0.0", "bin": "main.js", "scripts": {"postinstall": "touch built"}}' >package.json
printf '#!/usr/bin/env node\nconsole.log("hello from npm")\n' >main.js
npm pack
cd ../application
echo '{}' >package.json
npm install ../library/hello-1.0.0.tgz
ls node_modules/hello
npm exec hello
