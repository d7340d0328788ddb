#!/usr/bin/node
// An HTTP server on loopback, with concurrent clients and compressed bodies.
const {once} = require('events');
const http = require('http');
const zlib = require('zlib');

const server = http.createServer((request, response) => {
  response.setHeader('Content-Encoding', 'gzip');
  request.pipe(zlib.createGzip()).pipe(response);
});

async function post(size) {
  const request = http.request({host: '127.0.0.1', port: server.address().port, method: 'POST', agent: false});
  request.end(Buffer.alloc(size));
  const [response] = await once(request, 'response');
  let received = 0;
  for await (const chunk of response.pipe(zlib.createGunzip()))
    received += chunk.length;
  return received;
}

server.listen(0, '127.0.0.1', async () => {
  const sizes = await Promise.all(Array.from({length: 100}, (_, index) => post(index * 5000)));
  console.log(sizes.reduce((sum, size) => sum + size));
  server.close();
});
