"""Minimal network cameras on loopback. Each connection sends the next of `sessions`, and is then closed."""

import base64
import struct
import time
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Thread

CREDENTIALS = "robot:secret-password"
RTP_CLOCK_HZ = 90_000
RTP_FRAME_RATE_HZ = 10
RTP_PAYLOAD_TYPE = 96
SDP = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\n"
    f"m=video 0 RTP/AVP {RTP_PAYLOAD_TYPE}\r\na=rtpmap:{RTP_PAYLOAD_TYPE} MP4V-ES/{RTP_CLOCK_HZ}\r\na=control:video\r\n"
)


@contextmanager
def serve(handler_class, sessions):
    """Yields the server's address with credentials."""
    with ThreadingTCPServer(("127.0.0.1", 0), handler_class) as server:
        server.daemon_threads = True
        server.sessions = iter(sessions)
        Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"{CREDENTIALS}@127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


class CameraHandler(StreamRequestHandler):
    def handle(self):
        with suppress(ConnectionError, StopIteration):
            while request_line := self.rfile.readline().decode():
                lines = iter(lambda: self.rfile.readline().decode().strip(), "")
                headers = dict(line.split(": ", 1) for line in lines)
                if not self.respond(request_line.split()[0], headers):
                    return

    def send_response(self, status, headers, body=b""):
        lines = [status, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
        self.wfile.write("\r\n".join(lines).encode() + body)


class MjpegHandler(CameraHandler):
    """A session is a list of JPEG files. It requires HTTP basic authentication."""

    def respond(self, method, headers):
        if headers.get("Authorization") != f"Basic {base64.b64encode(CREDENTIALS.encode()).decode()}":
            self.send_response("HTTP/1.0 401 Unauthorized", {"WWW-Authenticate": 'Basic realm="camera"'})
            return False
        jpegs = next(self.server.sessions)
        self.send_response("HTTP/1.0 200 OK", {"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
        for jpeg in jpegs:
            self.send_response("--frame", {"Content-Type": "image/jpeg", "Content-Length": len(jpeg)}, jpeg + b"\r\n")
            time.sleep(0.005)
        return False


class FileHandler(CameraHandler):
    """A session is a file's content, and the offset at which the connection breaks."""

    def respond(self, method, headers):
        content, end = next(self.server.sessions)
        start = int(headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        content_range = f"bytes {start}-{len(content) - 1}/{len(content)}"
        response_headers = {"Content-Range": content_range, "Content-Length": len(content) - start}
        self.send_response(
            "HTTP/1.1 206 Partial Content", response_headers | {"Connection": "close"}, content[start:end]
        )
        return False


class RtspHandler(CameraHandler):
    """A session is a list of MPEG-4 Part 2 frames, which are sent as RTP over the RTSP connection."""

    def respond(self, method, headers):
        response_headers = {"CSeq": headers["CSeq"], "Session": "1"}
        if method == "DESCRIBE":
            response_headers |= {"Content-Type": "application/sdp", "Content-Length": len(SDP)}
        elif method == "SETUP":
            response_headers["Transport"] = "RTP/AVP/TCP;unicast;interleaved=0-1"
        self.send_response("RTSP/1.0 200 OK", response_headers, SDP.encode() if method == "DESCRIBE" else b"")
        if method != "PLAY":
            return True
        for index, frame in enumerate(next(self.server.sessions)):
            timestamp = index * RTP_CLOCK_HZ // RTP_FRAME_RATE_HZ
            packet = struct.pack(">BBHII", 0x80, 0x80 | RTP_PAYLOAD_TYPE, index, timestamp, 1) + frame
            self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
        return False
