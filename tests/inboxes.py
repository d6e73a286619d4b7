"""A mail server ("mail PORT") or a push service with one browser ("push PORT"). Each prints what it
receives as a line of JSON, after reading it with libraries that share no code with Handraise."""

import base64
import email
import email.policy
import http.server
import json
import os
import sys
import threading

import http_ece
from aiosmtpd.controller import Controller
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils


def report(**fields):
    print(json.dumps(fields, ensure_ascii=False), flush=True)


def encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def decode(text):
    return base64.urlsafe_b64decode(text + "==")


class Mailbox:
    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        headers = {name.lower(): str(value) for name, value in mail.items()}
        report(to=envelope.rcpt_tos, headers=headers, body=mail.get_content())
        return "250 OK"


class PushService(http.server.BaseHTTPRequestHandler):
    key = ec.generate_private_key(ec.SECP256R1())
    auth = os.urandom(16)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        # While this file exists, the service is out of order.
        if os.path.exists("push-is-down"):
            report(refused=True)
            self.send_response(503)
        else:
            payload = http_ece.decrypt(body, private_key=self.key, auth_secret=self.auth)
            report(payload=json.loads(payload), **self.sender())
            self.send_response(201)
        self.end_headers()

    def sender(self):
        """Checks the signature of RFC 8292."""
        parts = self.headers["authorization"].removeprefix("vapid ").split(", ")
        token, key = (part[2:] for part in parts)
        signed, signature = token.rsplit(".", 1)
        raw = decode(signature)
        der = utils.encode_dss_signature(int.from_bytes(raw[:32], "big"), int.from_bytes(raw[32:], "big"))
        public = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), decode(key))
        public.verify(der, signed.encode(), ec.ECDSA(hashes.SHA256()))
        return {"sender": key, "claims": json.loads(decode(signed.split(".")[1]))}


kind, port = sys.argv[1], int(sys.argv[2])
if kind == "mail":
    Controller(Mailbox(), hostname="127.0.0.1", port=port, server_hostname="mail.example").start()
    report(ready=True)
    threading.Event().wait()
else:
    service = http.server.HTTPServer(("127.0.0.1", port), PushService)
    point = serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
    p256dh = encode(PushService.key.public_key().public_bytes(*point))
    keys = {"p256dh": p256dh, "auth": encode(PushService.auth)}
    report(ready=True, endpoint=f"http://127.0.0.1:{port}/push/1", keys=keys)
    service.serve_forever()
