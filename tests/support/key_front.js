// Stands for a Temporal server that checks an API key: passes gRPC calls with the key on to the development server.
const fs = require("fs");
const http2 = require("http2");

const [upstream, keyFile, status, openMethod] = process.argv.slice(2);
let far;
const front = http2.createServer();

front.on("stream", (near, headers) => {
  near.on("error", () => {});
  const hasKey = headers.authorization === `Bearer ${fs.readFileSync(keyFile, "utf8")}`;
  if (!hasKey && !headers[":path"].endsWith(`/${openMethod}`)) {
    const refusal = { "content-type": "application/grpc", "grpc-status": status, "grpc-message": "Request unauthorized." };
    near.respond(refusal, { endStream: true });
    near.resume();
    return;
  }
  // The server closes a connection that is idle or old.
  if (!far || far.closed || far.destroyed) far = http2.connect(`http://${upstream}`).on("error", () => {});
  const call = far.request(headers);
  let trailers = {};
  call.on("error", () => near.destroy());
  call.on("trailers", (given) => (trailers = given));
  call.on("response", (reply) => {
    if (near.destroyed || near.closed) return;
    // An error has its status in the headers, and nothing after them.
    if ("grpc-status" in reply) return near.respond(reply, { endStream: true });
    near.respond(reply, { waitForTrailers: true });
    near.on("wantTrailers", () => near.sendTrailers(trailers));
    call.pipe(near);
  });
  near.on("close", () => call.close(http2.constants.NGHTTP2_CANCEL));
  near.pipe(call);
});
front.listen(0, "127.0.0.1", () => console.log(front.address().port));
