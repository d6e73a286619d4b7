"""Has a release's binary write the stores that README.md describes.

Usage, as root: record.py BINARY FOLDER, where FOLDER holds handraise.toml and tools.sh.
"""

import base64
import json
import os
import queue
import re
import shutil
import signal
import socket
import sqlite3
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from xml.sax.saxutils import escape

BINARY, FOLDER = (Path(argument).resolve() for argument in sys.argv[1:])
DEMO = Path(__file__).resolve().parents[2] / "demo/src"
LIBFAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"))
MADE_AT = datetime(2026, 1, 5, 10, tzinfo=UTC)
PASSWORD = "correct-horse"
EXPERTS = ["ana", "sam", "tess", "hal", "bot"]
USERS = ["uma", "gus", "pia", "wes", "wyn", "rex", "tim", "fay", "tom", "hana", "sol", "ida", "una", "mia"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(check):
    for _ in range(900):
        if found := check():
            return found
        time.sleep(0.1)
    raise TimeoutError


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def start(stack, *command, stop=signal.SIGKILL, **options):
    process = stack.enter_context(subprocess.Popen(command, **options))
    stack.callback(process.send_signal, stop)
    return process


class Model(ThreadingHTTPServer):
    """A model that gives the replies that it is handed, and a webhook that takes nothing."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ModelHandler)
        self.calls = queue.Queue()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_call(self):
        """Waits for a call, and returns the function that replies to it."""
        reply = self.calls.get(timeout=60)

        def give(text=None, tool=None, **arguments):
            call = {"id": "call-1", "function": {"name": tool, "arguments": json.dumps(arguments)}}
            reply.put({"content": text, "tool_calls": [call] if tool else []})

        return give

    def says(self, text):
        self.next_call()(text)

    def uses(self, tool, **arguments):
        self.next_call()(tool=tool, **arguments)


class ModelHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.respond(200, {"data": [{"id": "scripted"}]})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/webhook":
            return self.respond(503, {})
        reply = queue.Queue()
        self.server.calls.put(reply)
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        self.respond(200, {"choices": [{"message": reply.get()}], "usage": usage})

    def respond(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Person:
    def __init__(self, name, port):
        plain = socket.create_connection(("127.0.0.1", port), timeout=60)
        self.socket = ssl.create_default_context(cafile="ca.pem").wrap_socket(plain, server_hostname="example.org")
        self.unread = b""
        stream = (
            "<stream:stream to='example.org' version='1.0' xmlns='jabber:client'"
            " xmlns:stream='http://etherx.jabber.org/streams'>"
        )
        secret = base64.b64encode(f"\0{name}\0{PASSWORD}".encode()).decode()
        for stanza, reply in [
            (stream, "</stream:features>"),
            (f"<auth xmlns='urn:ietf:params:xml:ns:xmpp-sasl' mechanism='PLAIN'>{secret}</auth>", "<success"),
            (stream, "</stream:features>"),
            ("<iq type='set' id='b'><bind xmlns='urn:ietf:params:xml:ns:xmpp-bind'/></iq>", "</iq>"),
            ("<presence/>", "<presence"),
        ]:
            self.send(stanza)
            self.hears(reply)

    def send(self, stanza):
        self.socket.sendall(stanza.encode())

    def say(self, text, elements=""):
        head = f"<message type='chat' to='desk@example.org' id='{os.urandom(8).hex()}'>"
        self.send(f"{head}<body>{escape(text)}</body>{elements}</message>")

    def hears(self, pattern):
        while not (found := re.search(pattern.encode(), self.unread)):
            self.unread += self.socket.recv(65536) or sys.exit("The XMPP server has hung up.")
        self.unread = self.unread[found.end() :]
        return found

    def is_asked(self):
        return self.hears(r"\[Query (\w{8})\]")[1].decode()


def start_ejabberd(stack, port):
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "36500"]
    long_ago = ["faketime", "2020-01-01"]
    run(*long_ago, *request, "-subj", "/CN=CA", "-keyout", "ca.key", "-out", "ca.pem", stderr=subprocess.DEVNULL)
    names = ["-addext", "subjectAltName=DNS:example.org", "-addext", "basicConstraints=CA:FALSE"]
    signed = ["-subj", "/CN=example.org", "-CA", "ca.pem", "-CAkey", "ca.key", "-keyout", "-"]
    Path("server.pem").write_text(run(*long_ago, *request, *names, *signed, stderr=subprocess.DEVNULL))
    macros = "HOST: example.org, CERTIFICATE: server.pem, ADDRESS: 127.0.0.1"
    ports = f"STARTTLS_PORT: {free_port()}, TLS_PORT: {port}, WEBSOCKET_PORT: {free_port()}"
    rest = (DEMO / "ejabberd.yml").read_text().split("\n\n", 1)[1]
    Path("ejabberd.yml").write_text(f"define_macro: {{{macros}, {ports}}}\n{rest}")
    libraries = next(Path("/usr/lib").glob("*/ejabberd*/ebin")).parents[1]
    paths = {"HOME": ".", "EJABBERD_CONFIG_PATH": "ejabberd.yml", "EJABBERD_LOG_PATH": "ejabberd.log"}
    server = start(
        stack,
        *["erl", "+sbwt", "none", "-noshell", "-s", "ejabberd", "-eval", (DEMO / "control.erl").read_text()],
        env=os.environ | paths | {"ERL_LIBS": str(libraries)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    accounts = ["desk", *EXPERTS, *USERS]
    print(*(f"{name} example.org {PASSWORD}" for name in accounts), sep="\n", file=server.stdin, flush=True)
    for _ in range(len(accounts) + 1):
        next(line for line in server.stdout if line.startswith("handraise: ok"))
    return server


def start_postgres(stack, environment):
    folder, port = stack.enter_context(tempfile.TemporaryDirectory()), free_port()
    shutil.chown(folder, "nobody")
    options = {"user": "nobody", "cwd": folder}
    run(POSTGRES / "initdb", "-D", "data", "-U", "desk", "-E", "UTF8", "-A", "trust", "--no-sync", **options)
    flags = ["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", str(port)]
    start(stack, POSTGRES / "postgres", *flags, stop=signal.SIGQUIT, env=environment, **options)
    return f"postgres://desk@127.0.0.1:{port}/postgres?sslmode=disable"


def play(people, model, server):
    """Leaves each user in the middle of something, and ends with the XMPP server dead."""
    ana, sam, tess, hal, bot = (people[name] for name in EXPERTS)

    def consult(user, team, expert, question, **more):
        people[user].say(f"Please find out: {question}")
        model.uses(f"ask_{team}_expert", question=question, **more)
        return expert.is_asked()

    def approve(code):
        ana.say(f"{code} yes")
        ana.hears(f"You approved query {code}")

    code = consult("uma", "tech", ana, "How do I reset my VPN password?")
    ana.say(f"{code} /save Use the portal.")
    model.says("Ana knows how.")
    people["uma"].hears("Use the portal")
    code = consult("uma", "research", bot, "Is the printer down?")
    witness = "<witness by='lee@example.org'>lee@example.org could not say.</witness>"
    answer = f"<answer xmlns='urn:handraise:0' id='{code}'>{witness}</answer>"
    bot.say("Nobody here knows.", f"<agent xmlns='urn:handraise:0'/>{answer}")
    model.says("Research could not tell.")
    people["uma"].hears("Research could not tell")
    consult("uma", "tech", ana, "Is the printer down?", context="It is on the third floor.", urgency="high")
    consult("mia", "tech", ana, "Is the printer down?")
    people["mia"].say("/cancel")
    people["mia"].hears("Cancelled")

    people["gus"].say("Deploy v1")
    model.uses("deploy", release="v1", _reason="Gus asked for it.")
    sam.is_asked()
    approve(ana.is_asked())

    people["pia"].say("Wipe a disk")
    model.uses("wipe_disk")
    ana.is_asked()

    people["wes"].say("/run post otters")
    model.says("Otters hold hands — 水獺 🦦")
    model.says("approve\nIt is true.")
    sam.is_asked()

    people["wyn"].say("/run ship v2")
    model.says("Version two is faster.")
    sam.is_asked()
    ana.is_asked()

    people["rex"].say("Can I get my money back?")
    model.says("You will get a full refund.")
    sam.is_asked()

    arguments = json.dumps({"question": "Which branch is frozen?"})
    ask = {"type": "ask", "code": "71c4e700", "team": "tech", "arguments": arguments, "is_approval": False}
    request = f"<request xmlns='urn:handraise:0'>{escape(json.dumps(ask))}</request>"
    people["tim"].send(f"<iq type='set' id='t' to='desk@example.org/handraise'>{request}</iq>")
    ana.is_asked()

    sam.say(consult("fay", "sales", sam, "Is there a discount?") + " /ask How many seats?")
    people["fay"].is_asked()

    tess.say(consult("tom", "support", tess, "Why is my account locked?") + " /takeover")
    tess.hears("You are now talking")
    tess.say("Let me look.")
    people["tom"].hears("Let me look")

    consult("hana", "billing", hal, "Where is my invoice?")
    hal.say("Have you looked under Orders?")
    hal.hears("Which query")

    Path("stall").touch()
    people["sol"].say("Charge my card")
    model.uses("charge_card")
    approve(ana.is_asked())
    people["ida"].say("Copy my files")
    model.uses("sync_files")
    until(lambda: all(tool in Path("runs.log").read_text() for tool in ["charge_card", "sync_files"]))

    people["mia"].say("Are you still there?")
    model.next_call()
    people["una"].say("Do you ship to Norway?")
    reply = model.next_call()
    # The server needs a moment to acknowledge all that was sent before.
    time.sleep(2)
    server.kill()
    server.wait()
    reply("I will find out about Norway.", "ask_sales_expert", question="Do we ship to Norway?")


def record(stack, name):
    os.chdir(stack.enter_context(tempfile.TemporaryDirectory()))
    model, port = Model(), free_port()
    server = start_ejabberd(stack, port)
    people = {person: Person(person, port) for person in EXPERTS + USERS}
    environment = {
        "PATH": os.environ["PATH"],
        "HANDRAISE_PASSWORD": PASSWORD,
        "LD_PRELOAD": str(LIBFAKETIME),
        "FAKETIME": f"{MADE_AT.timestamp() - time.time():+.0f}",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    url = "sqlite:handraise.db" if name == "sqlite" else start_postgres(stack, environment)
    http = f"http://127.0.0.1:{model.server_port}"
    config = (FOLDER / "handraise.toml").read_text()
    config = config.replace("[model]\n", f"[model]\nbase_url = '{http}/v1'\n")
    config = config.replace("[webhooks.audit]\n", f"[webhooks.audit]\nurl = '{http}/webhook'\n")
    config += f"[xmpp]\nserver = 'tls://127.0.0.1:{port}'\nca_file = 'ca.pem'\n[store]\nurl = '{url}'\n"
    Path("handraise.toml").write_text(config)
    shutil.copy(FOLDER / "tools.sh", ".")

    def handraise(*arguments):
        return run(BINARY, *arguments, env=environment)

    def rows(sql):
        if name == "postgres":
            return json.loads(run("psql", "-XAtc", f"SELECT coalesce(json_agg(r), '[]') FROM ({sql}) r", url))
        with closing(sqlite3.connect("handraise.db")) as store:
            store.row_factory = sqlite3.Row
            return [dict(row) for row in store.execute(sql)]

    agent = start(stack, BINARY, "run", env=environment)
    people["ana"].hears("subscribe")
    Path("answers.csv").write_text("question,answer,expires\nWhen does the canteen open?,At half past eleven.,2026-06-01\n")
    handraise("answers", "import", "answers.csv", "--team", "tech")
    play(people, model, server)
    unsent = "SELECT stanza FROM outbox ORDER BY ticket"
    until(lambda: "Norway" in str(rows(unsent)))
    agent.kill()
    agent.wait()
    Path("stall").unlink()
    time.sleep(2)

    contents = {
        "queries": json.loads(handraise("queries", "--json")),
        "answers": json.loads(handraise("answers", "list", "--team", "tech", "--json")),
        "unsent_stanzas": [row["stanza"] for row in rows(unsent)],
        "webhook_events": rows("SELECT id, body FROM posts ORDER BY ticket"),
        "tool_runs": Path("runs.log").read_text().splitlines(),
    }
    (FOLDER / f"{name}.json").write_text(json.dumps(contents, indent=1, ensure_ascii=False) + "\n")
    if name == "sqlite":
        rows("PRAGMA wal_checkpoint(TRUNCATE)")
        shutil.copyfile("handraise.db", FOLDER / "sqlite.db")
    else:
        dump = run("pg_dump", "--no-owner", "--no-privileges", url)
        # Only the newest versions of psql know these two commands.
        (FOLDER / "postgres.sql").write_text(re.sub(r"(?m)^\\(un)?restrict .*\n", "", dump))


for store in ["sqlite", "postgres"]:
    with ExitStack() as stack:
        record(stack, store)
