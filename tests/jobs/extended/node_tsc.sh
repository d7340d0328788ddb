#!/bin/sh
# TypeScript's compiler accepts one program and refuses another.
set -eu
echo 'const total: number = [1, 2, 3].reduce((a, b) => a + b); console.log(total);' >good.ts
echo 'const word: string = 1;' >bad.ts
tsc --strict good.ts
node good.js
tsc --noEmit bad.ts | grep TS2322
