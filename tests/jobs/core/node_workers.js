#!/usr/bin/node
// Worker threads that share memory, and the thread pool behind fs and crypto.
const crypto = require('crypto');
const {once} = require('events');
const fs = require('fs/promises');
const {promisify} = require('util');
const {Worker, isMainThread, parentPort, workerData} = require('worker_threads');

async function main() {
  const counter = new Int32Array(new SharedArrayBuffer(4));
  const workers = [1, 2, 3, 4].map(step => new Worker(__filename, {workerData: {counter, step}}));
  console.log((await Promise.all(workers.map(worker => once(worker, 'message')))).flat(), counter[0]);

  await fs.writeFile('key', await promisify(crypto.pbkdf2)('secret', 'salt', 1000, 16, 'sha256'));
  await fs.copyFile('key', 'copy');
  console.log(await fs.readFile('copy', 'hex'), await fs.readdir('.'));
}

if (isMainThread) {
  main();
} else {
  for (let i = 0; i < 100000; i++)
    Atomics.add(workerData.counter, 0, workerData.step);
  parentPort.postMessage(workerData.step);
}
