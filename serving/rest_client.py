"""python rest_client.py HOST:PORT TEXT [PHOTO]. Only TF Serving has this API."""

import base64
import json
import sys
import urllib.request
from pathlib import Path

address, text, *photo = sys.argv[1:]
image = base64.b64encode(Path(photo[0]).read_bytes() if photo else b"").decode()
body = json.dumps({"instances": [{"text": text, "image": {"b64": image}}]}).encode()
with urllib.request.urlopen(f"http://{address}/v1/models/poi:predict", body, timeout=30) as reply:
    (post,) = json.load(reply)["predictions"]
print(post["label"], max(post["scores"]), sep="\t")
