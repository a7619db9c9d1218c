"""An OAuth 2 server that rotates its refresh tokens, and serves reports, on loopback."""

import base64
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

CLIENT = ("rowonce-tests", "client-secret-4711")


class ReportServer(ThreadingHTTPServer):
    """`report` answers each GET with a body, or with a status, headers and a body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # Each of these three maps to a user.
        self.codes, self.refresh_tokens, self.access_tokens = {}, {}, {}
        self.requests, self.report, self.token_status = [], None, 200
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def issue(self, kind, user):
        token = f"secret/{secrets.token_hex()}+"
        kind[token] = user
        return token

    def code_for(self, user):
        return self.issue(self.codes, user)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, length = self.server, int(self.headers["Content-Length"])
        form = dict(parse_qsl(self.rfile.read(length).decode()))
        client = (form.get("client_id"), form.get("client_secret"))
        if basic := self.headers["Authorization"]:
            client = tuple(base64.b64decode(basic.removeprefix("Basic ")).decode().split(":"))
        if server.token_status != 200:
            return self.answer(server.token_status, {}, "")
        if client != CLIENT:
            return self.answer(401, {}, '{"error": "invalid_client"}')
        is_code = form["grant_type"] == "authorization_code"
        given = form["code" if is_code else "refresh_token"]
        if not (user := (server.codes if is_code else server.refresh_tokens).pop(given, None)):
            error = {"error": "invalid_grant", "error_description": f"{given} is unknown"}
            return self.answer(400, {}, json.dumps(error))
        claims = base64.urlsafe_b64encode(json.dumps({"email": user}).encode()).decode()
        tokens = {
            "access_token": server.issue(server.access_tokens, user),
            "refresh_token": server.issue(server.refresh_tokens, user),
            "id_token": f"e30.{claims.rstrip('=')}.",
        }
        self.answer(200, {}, json.dumps(tokens))

    def do_GET(self):
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.user = self.server.access_tokens.get(token)
        if self.path == "/userinfo":
            return self.answer(200, {}, json.dumps({"email": f"info.{self.user}"}))
        self.server.requests.append(self)
        answer = self.server.report(self)
        if answer is not None:
            self.answer(*((200, {}, answer) if isinstance(answer, str) else answer))

    def answer(self, status, headers, body):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body.encode())} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
