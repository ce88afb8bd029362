"""A receiver that does nothing but note when each message came. Run it with a port."""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

arrivals = []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.server.last = self.headers, self.rfile.read(int(self.headers["Content-Length"]))
        arrivals.append((self.headers["webhook-id"], time.monotonic()))
        self.send_response(204)
        self.end_headers()

    def do_GET(self):
        """`/last` gives the last message. `/wait/N` waits for N messages and forgets them; `/arrivals` lists them."""
        if self.path == "/last":
            answer = [dict(self.server.last[0]), self.server.last[1].decode()]
        else:
            deadline = time.monotonic() + 120
            while len(arrivals) < int(self.path.split("/")[2]):
                assert time.monotonic() < deadline, "the messages did not come"
                time.sleep(0.01)
            answer = dict(arrivals) if self.path.endswith("/arrivals") else None
            arrivals.clear()
        self.send_response(200)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *args):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
