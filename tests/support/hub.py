"""A stand-in for the Hugging Face Hub on loopback, which takes uploads."""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager

from flask import Flask, request
from werkzeug.serving import make_server

TOKEN = "hf_test_token_for_the_stand_in"


@contextmanager
def stand_in_hub():
    """Gives its address, its repositories' settings and files by name, and the paths asked for."""
    app, repositories, blobs, asked = Flask(__name__), {}, {}, []

    @app.before_request
    def check():
        asked.append(request.path)
        if (
            request.path.startswith("/api")
            and request.headers.get("Authorization") != f"Bearer {TOKEN}"
        ):
            return {"error": f"Invalid credentials: {request.headers.get('Authorization')}"}, 401
        return None

    @app.post("/api/repos/create")
    def create():
        name = f"{request.json['organization']}/{request.json['name']}"
        existed = name in repositories
        repositories.setdefault(name, {"visibility": request.json["visibility"], "files": {}})
        return {"url": f"{request.host_url}{name}"}, 409 if existed else 200

    @app.get("/api/models/<owner>/<name>")
    def info(owner, name):
        private = repositories[f"{owner}/{name}"]["visibility"] == "private"
        return {"id": f"{owner}/{name}", "private": private}

    @app.put("/api/models/<owner>/<name>/settings")
    def settings(owner, name):
        repositories[f"{owner}/{name}"]["visibility"] = request.json["visibility"]
        return {}

    @app.post("/api/validate-yaml")
    def validate():
        return {}

    @app.post("/api/models/<owner>/<name>/preupload/main")
    def preupload(owner, name):
        def mode(path):
            return "lfs" if path.endswith(".safetensors") else "regular"

        paths = [file["path"] for file in request.json["files"]]
        return {"files": [{"path": p, "uploadMode": mode(p), "shouldIgnore": False} for p in paths]}

    @app.post("/<owner>/<name>.git/info/lfs/objects/batch")
    def batch(owner, name):
        def with_address(blob):
            return blob | {"actions": {"upload": {"href": f"{request.host_url}blobs"}}}

        return {
            "transfer": "basic",
            "objects": list(map(with_address, request.get_json(force=True)["objects"])),
        }

    @app.put("/blobs")
    def put():
        blobs[hashlib.sha256(request.data).hexdigest()] = request.data
        return {}

    @app.post("/api/models/<owner>/<name>/commit/main")
    def commit(owner, name):
        for line in map(json.loads, request.get_data().splitlines()):
            if (file := line["value"]).get("path"):
                content = blobs[file["oid"]] if "oid" in file else base64.b64decode(file["content"])
                repositories[f"{owner}/{name}"]["files"][file["path"]] = content
        return {"commitUrl": f"{request.host_url}{owner}/{name}/commit/1", "commitOid": "1"}

    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}", repositories, asked
    finally:
        server.shutdown()
