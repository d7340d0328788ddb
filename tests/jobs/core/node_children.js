#!/usr/bin/node
// Child processes: run to the end, piped together, spoken to over IPC, killed, and missing.
const {execFileSync, fork, spawn, spawnSync} = require('child_process');
const {once} = require('events');

async function main() {
  console.log(execFileSync('wc', ['-c'], {input: Buffer.alloc(500000), encoding: 'utf8'}).trim());
  console.log(spawnSync('sh', ['-c', 'exit 5']).status, spawnSync('/no/such/program').error.code);

  const tail = spawn('tail', ['-n1'], {stdio: ['pipe', 'inherit', 'inherit']});
  spawn('seq', ['50000']).stdout.pipe(tail.stdin);
  await once(tail, 'exit');

  const child = fork(__filename, ['child']);
  child.send({number: 21});
  console.log((await once(child, 'message'))[0]);
  child.kill('SIGTERM');
  console.log(await once(child, 'exit'));
}

if (process.argv[2] === 'child')
  process.on('message', ({number}) => process.send({doubled: 2 * number}));
else
  main();
