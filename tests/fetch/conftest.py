"""A server on loopback that answers as the services' documentation says, and fails when told to."""

import gzip
import hashlib
import json
import threading
from collections import defaultdict
from dataclasses import fields
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest

from protfad_dist.fetch import client, uniprot
from protfad_dist.fetch.services import Services

HEADER = "Entry\tEntry Name\tProtein names\tOrganism (ID)\tEC number\tGene Ontology IDs\tInterPro\tSequence\n"
FLAT_ENTRY = (
    "ID   X_ECOLI  Reviewed;\nAC   {};\nDR   GO; GO:0000001; F:x; IEA:InterPro.\nDR   GO; GO:0000002; F:y; "
    "IDA:EcoCyc.\nSQ   SEQUENCE\n     {}\n//\n"
)
NAMES = {"M": "MET", "K": "LYS", "W": "TRP"}


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.proteins = {f"P{number:05}": "MK" + "W" * number for number in range(1, 8)}
        self.unknown = {"P00007"}  # to InterPro and AlphaFold DB
        self.release = "1"
        self.requests = []  # path, query, headers, body
        self.faults = defaultdict(list)  # path -> what happens to its next replies; None lets one through
        terms = "".join(f"[Term]\nid: GO:{number:07}\n\n" for number in range(200))
        entry = '<interprodb><interpro id="IPR000001"><name>Kringle</name></interpro></interprodb>'
        gaf = "\t".join(["UniProtKB", "P00001", "x", "enables", "GO:0000001", "r", "IDA", "", "F", "", "", "protein"])
        self.files = {
            "/go/go-basic.obo": terms.encode(),
            "/interpro/interpro.xml.gz": gzip.compress(entry.encode()),
            "/interpro/interpro2go": b"InterPro:IPR000001 Kringle > GO:x ; GO:0000001\n",
            "/gaf/ECOLI-uniprot.gaf.gz": gzip.compress(f"{gaf}\ttaxon:1\t20200101\tUs\t\t\n".encode()),
        }

    def asked(self, path):
        return [request for request in self.requests if request[0] == path]

    def answer(self, path, query, headers, body):
        if path == "/uniprot/uniprotkb/search":
            return self.search(query)
        if path == "/matches/info":
            return 200, {}, {"api": "0.5", "release": self.release}
        if path == "/matches/matches":
            return self.matches(body["md5"])
        if path.startswith("/alphafold/"):
            return self.alphafold(path)
        if path not in self.files:
            return 404, {}, b""
        data = self.files[path]
        tag = f'"{hashlib.md5(data).hexdigest()}"'
        if "Range" in headers and headers["If-Range"] == tag:
            start = int(headers["Range"][6:-1])
            return 206, {"ETag": tag, "Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}, data[start:]
        return 200, {"ETag": tag}, data

    def search(self, query):
        release, _, start = query.get("cursor", f"{self.release}.0").partition(".")
        if release != self.release or "bad_field" in query["query"]:
            return 400, {}, {"messages": ["'bad_field' is not a valid search field"]}
        found = [] if "nothing" in query["query"] else list(self.proteins.items())
        stop = int(start) + int(query["size"])
        rows = (
            f"{name}\tX_ECOLI\tx\t83333\t\tGO:0000001\tIPR000001;\t{seq}\n" for name, seq in found[int(start) : stop]
        )
        if query["format"] == "txt":
            rows = (FLAT_ENTRY.format(name, seq) for name, seq in found[int(start) : stop])
        headers = {"x-total-results": len(found), "x-uniprot-release": self.release}
        if stop < len(found):
            following = urlencode({**query, "cursor": f"{self.release}.{stop}"}, safe=",")
            headers["Link"] = f'<{self.url}/uniprot/uniprotkb/search?{following}>; rel="next"'
        return 200, headers, (HEADER * (query["format"] == "tsv") + "".join(rows)).encode()

    def matches(self, hashes):
        if not 1 <= len(hashes) <= 100:
            return 422, {}, {}
        known = {
            hashlib.md5(seq.encode()).hexdigest().upper(): seq
            for name, seq in self.proteins.items()
            if name not in self.unknown
        }
        results = []
        for md5 in sorted({md5.upper() for md5 in hashes}):
            places = [{"start": 2, "end": len(known.get(md5, ""))}]
            matches = [
                {"signature": {"entry": entry}, "locations": places} for entry in ({"accession": "IPR000002"}, None)
            ]
            results.append({"md5": md5, "found": md5 in known, "matches": matches if md5 in known else []})
        return 200, {}, {"results": results}

    def alphafold(self, path):
        name = path.rpartition("/")[2]
        if name not in self.proteins or name in self.unknown:
            return 404, {}, {}
        if "/prediction/" in path:
            field = "sequence" if int(name[1:]) % 2 else "uniprotSequence"
            isoform = {field: "MK", "pdbUrl": f"{self.url}/alphafold/files/isoform"}
            return 200, {}, [isoform, {field: self.proteins[name], "pdbUrl": f"{self.url}/alphafold/files/{name}"}]
        atoms = (
            f"ATOM  {at:5}  CA  {NAMES[letter]} A{at:4}    {3.8 * at:8.3f}   0.000   0.000  1.00 90.00\n"
            for at, letter in enumerate(self.proteins[name], 1)
        )
        return 200, {}, "".join(atoms).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        request = url.path, {name: values[0] for name, values in parse_qs(url.query).items()}, self.headers, body
        self.server.requests.append(request)
        reply, faults = self.server.answer(*request), self.server.faults[url.path]
        if faults and (fault := faults.pop(0)):
            reply = fault(*reply)
        status, headers, content = reply
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        for service in fields(Services):
            monkeypatch.setenv(f"PROTFAD_{service.name.upper()}_URL", f"{running.url}/{service.name}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0)
        monkeypatch.setattr(client, "ATTEMPTS", 3)
        monkeypatch.setattr(uniprot, "PAGE_SIZE", 3)
        yield running
        running.shutdown()
